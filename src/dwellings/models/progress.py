"""How a training shows its progress: a bar on a terminal, and a line now and then elsewhere."""

import sys

from tqdm import tqdm

LINE_SECONDS = 30


class Progress:
    def __init__(self, title: str, seconds: float):
        self._title, self._line_at = title, seconds
        self._bar = tqdm(desc=title, bar_format="{desc}", leave=False, disable=None)

    def show(self, step: int, seconds: float, left: float, is_open: bool, loss: float) -> None:
        """While the end `is_open`, more than `left` seconds may be needed."""
        time_left = f"{'at least ' * is_open}{tqdm.format_interval(left)} left"
        text = f"{self._title}: step {step:,}, loss {loss:.3f}, {time_left}"
        self._bar.set_description_str(text, refresh=False)
        self._bar.update()
        if self._bar.disable and seconds - self._line_at >= LINE_SECONDS:
            self._line_at = seconds
            print(text, file=sys.stderr, flush=True)

    def close(self) -> None:
        self._bar.close()
