"""The one public Python object. The command line is a thin shell over it."""

from doable.workbench.core import Workbench

__all__ = ["Workbench"]
