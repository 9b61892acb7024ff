"""Controls the test driver. driver.h lists its settings and faults."""

from pathlib import Path

from tools.support.daemon import BUILD

LIBRARY = BUILD / "tests" / "libtest-driver.so"


class Driver:
    """The driver as every process sees it that is started with `env`."""

    def __init__(self, folder, **device):
        self.folder = Path(folder) / "test-driver"
        self.folder.mkdir()
        self.env = {
            "OCL_ICD_VENDORS": str(LIBRARY),
            "OPFUSE_TEST_DRIVER": str(self.folder),
        }
        self.become(**device)

    def become(self, **device):
        """Changes the device for processes that load the driver from now on."""
        self._write("device", device)

    def fault(self, kind, action, **settings):
        self._write(kind, {"action": action, **settings})

    def heal(self, kind):
        (self.folder / kind).unlink(missing_ok=True)

    def callers(self, kind):
        """The processes that have made a call of this kind."""
        return {int(line[1]) for line in self._log(kind)}

    def struck(self, kind):
        """How many calls the present fault has applied to."""
        return int((self.folder / kind).read_text().partition("seen=")[2] or 0)

    def calls(self, kind):
        """The subject of each call of this kind so far."""
        return [line[2] for line in self._log(kind)]

    def _log(self, kind):
        log = self.folder / "log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [line.split(" ", 2) for line in lines if line.startswith(kind + " ")]

    def _write(self, name, settings):
        draft = self.folder / "draft"
        draft.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        draft.replace(self.folder / name)
