$(addprefix $(BUILD)/tests/suites/unit/test_,build fold simplify): $(call objects,tests/suites/unit/graph_fixture.c)
