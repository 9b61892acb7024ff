from suites.kernels.conftest import probe

__all__ = ["probe"]
