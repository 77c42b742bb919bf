"""Giving all the variants the same addresses is a method. The plain way is Linux's own drawing."""

from abstat.analysis.cross_check import OWN_ADDRESSES
from abstat.measure.methods import Method
from abstat.model.pacing import Pacing


class SharedAddresses(Method):
    """The variants of a round or a life have the same addresses, which the next one draws anew."""

    counterpart = OWN_ADDRESSES

    def __init__(self, pacing: Pacing) -> None:
        self._pacing = pacing

    def is_due(self, samples: int, plain_samples: int) -> bool:
        return plain_samples < samples // self._pacing.plain_every

    @property
    def remark(self) -> str | None:
        """What a report says of the method, once the method has been given up."""
        return self.objection and f"at addresses of their own, since {self.objection}"
