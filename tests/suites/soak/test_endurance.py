"""The soak's own care in what it signals."""

import signal
from types import SimpleNamespace
from unittest import mock

from long.soak import endurance


def test_it_waits_for_an_executor_to_kill():
    seen = [(0, "starting"), (76, "starting"), (77, "working"), (77, "ending"), (0, "starting")]
    statuses = [{"executor_pid": pid, "executor_state": state} for pid, state in seen]
    client = mock.MagicMock()
    client.__enter__.return_value.status.side_effect = statuses
    with (
        mock.patch.object(endurance.Client, "to", return_value=client),
        mock.patch("os.kill") as kill,
    ):
        endurance.kill_executor(SimpleNamespace(socket=""))
    kill.assert_called_once_with(77, signal.SIGKILL)
