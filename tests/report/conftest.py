from support.fake_run import failed, fake_run
from support.in_process import frontier

__all__ = ["failed", "fake_run", "frontier"]
