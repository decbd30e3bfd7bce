"""What the layers of HGQ2 compute at inference. Importing this enters them among Keras's handlers."""

from tagforge.frontends.keras.hgq import attention, layers, tables  # noqa: F401
from tagforge.frontends.keras.hgq.quantizers import check_quantizer

__all__ = ["check_quantizer"]
