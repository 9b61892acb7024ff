// The harness's own helpers.
#include "tests/tools/support/support.h"

START_TEST(json_becomes_msgpack)
{
    const msgpack_object *document = test_document("{'a': [%d, 0.5, true]}", -3);
    ck_assert_int_eq(document->type, MSGPACK_OBJECT_MAP);
    const msgpack_object *items = document->via.map.ptr[0].val.via.array.ptr;
    ck_assert_int_eq(items[0].type, MSGPACK_OBJECT_NEGATIVE_INTEGER);
    ck_assert_int_eq(items[0].via.i64, -3);
    ck_assert_double_eq(items[1].via.f64, 0.5);
    ck_assert(items[2].via.boolean);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("support");
    TCase *tcase = tcase_create("documents");
    tcase_add_test(tcase, json_becomes_msgpack);
    suite_add_tcase(suite, tcase);
    return suite;
}
