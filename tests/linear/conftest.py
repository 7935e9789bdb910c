import pytest

from nearfit.linear import passes


@pytest.fixture(params=["numpy", "blocks", "compiled"])
def route(request, monkeypatch):
    """Sends small data down each way of passing over the rows."""
    if request.param == "blocks":
        monkeypatch.setattr(passes, "_BLOCK_CELLS", 1)
    if request.param == "compiled":
        from nearfit.linear import threaded

        monkeypatch.setattr(passes, "_COMPILED_CELLS", 0)
        monkeypatch.setattr(passes, "_LARGE_CELLS", 0)
        monkeypatch.setattr(threaded, "_CHUNK_CELLS", 1)
