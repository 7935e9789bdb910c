"""Work on Dask collections. It knows no fits, and only its submodules import Dask."""


def is_lazy(value: object) -> bool:
    """Whether this is a Dask collection, without importing Dask to find out."""
    return type(value).__module__.startswith("dask")
