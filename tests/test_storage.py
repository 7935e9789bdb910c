import copy
import json
import os
import pickle
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved.write import DATA, FOLDER, QUERY, RECIPES, STREAMED

import nearfit as nf

every_kind = pytest.mark.parametrize("kind", RECIPES)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.nearfit"


def reloaded(fit, path):
    fit.save(path)
    return nf.load(path)


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("fit.json")), archive.read("arrays.bin")


def rewrite(path, description, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("fit.json", json.dumps(description))
        archive.writestr("arrays.bin", arrays)


@pytest.mark.parametrize("kind", RECIPES | STREAMED)
def test_files_saved_earlier_still_give_their_predictions(kind):
    expected = json.loads((FOLDER / "predictions.json").read_text())[kind]
    assert_allclose(nf.load(FOLDER / f"{kind}.nearfit").predict(QUERY), expected, atol=1e-9)


@every_kind
def test_a_loaded_fit_is_the_fit(kind, path):
    fit = RECIPES[kind]()
    loaded = reloaded(reloaded(fit, path), path)
    assert type(loaded) is type(fit)
    assert (loaded.summary(), loaded.n_dropped) == (fit.summary(), fit.n_dropped)
    assert_array_equal(loaded.predict(QUERY), fit.predict(QUERY))
    assert_allclose(loaded.interval(QUERY), fit.interval(QUERY), rtol=1e-12)
    if loaded.has_rows:
        for member in ("fitted", "residuals", "leverage", "x"):
            assert_array_equal(getattr(loaded, member), getattr(fit, member))


@pytest.mark.parametrize("options", [{}, {"by": "site"}, {"y": ["y", "z"]}])
def test_a_linear_file_holds_nothing_per_row(options, path):
    sizes = []
    for copies in (1, 100):
        data = pd.concat([pd.DataFrame(DATA)] * copies)
        fit = nf.least_squares(**{"x": "a", "y": "y"} | options, data=data, weights="w")
        loaded = reloaded(fit, path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < sizes[0] + 100
    assert not loaded.has_rows
    for ask in (lambda: loaded.fitted, lambda: loaded.x, loaded.predict, loaded.interval):
        with pytest.raises(nf.InputError, match="no training rows"):
            ask()


@pytest.mark.parametrize("method", [nf.least_squares, nf.gradient_descent])
def test_no_training_value_is_in_the_file_of_a_line(method, path, rng):
    x, y = rng.normal(size=(2, 50))
    method(x, y).save(path)
    content = path.read_bytes()
    for value in (*x, *y):
        assert value.tobytes() not in content
        assert repr(float(value)).encode() not in content


def test_a_loaded_linear_fit_keeps_its_inference(path):
    with pytest.warns(nf.FitWarning, match="dependent"):
        fit = nf.least_squares(["a", "twice", "b"], "y", data=DATA)
    loaded = reloaded(fit, path)
    for member in ("coef", "stderr", "pvalues", "aic", "rank", "names"):
        assert_array_equal(getattr(loaded, member), getattr(fit, member))
    assert_allclose(loaded.covariance("HC3"), fit.covariance("HC3"))


def test_a_failed_group_is_saved_with_its_reason(path):
    with pytest.warns(nf.FitWarning):
        fit = nf.lowess("a", "y", data=DATA, by=np.arange(60) == 4)
    loaded = reloaded(fit, path)
    assert list(loaded.failures) == [True]
    assert_array_equal(loaded.fitted, fit.fitted)


def test_loading_a_linear_fit_needs_no_compiler_or_dataframes():
    script = f"""
import sys, nearfit
nearfit.load({str(FOLDER / "polynomial.nearfit")!r}).predict([1.0])
assert not {{"numba", "pandas", "narwhals"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_truncated_and_foreign_files(path):
    whole = (FOLDER / "smooth.nearfit").read_bytes()
    cuts = [whole[:length] for length in range(0, len(whole), 97)]
    for content in [*cuts, b"x,y\n1,2\n", pickle.dumps(RECIPES["linear"]())]:
        path.write_bytes(content)
        with pytest.raises(nf.InputError, match=r"model\.nearfit is not a fit .* truncated"):
            nf.load(path)
    with path.open("wb") as file:
        np.savez(file, x=DATA["a"])
    with pytest.raises(nf.InputError, match="not a fit"):
        nf.load(path)


def test_no_flipped_bit_changes_a_prediction(path):
    whole = (FOLDER / "linear.nearfit").read_bytes()
    expected, refused = nf.load(FOLDER / "linear.nearfit").predict(QUERY), 0
    for place in range(0, len(whole), 5):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        try:
            assert_array_equal(nf.load(path).predict(QUERY), expected)
        except nf.InputError:
            refused += 1
    assert refused > len(whole) / 6


def test_a_newer_file_asks_for_an_upgrade(path):
    description, arrays = parts(FOLDER / "linear.nearfit")
    rewrite(path, description | {"version": 99}, arrays)
    with pytest.raises(nf.InputError, match=r"newer nearfit.*99.*Upgrade"):
        nf.load(path)


def edits(value):
    """Copies of a JSON value, each with one part changed."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for edited in edits(value[key]):
                changed = copy.copy(value)
                changed[key] = edited
                yield changed
        if isinstance(value, list):
            yield value[1:]
    elif isinstance(value, int | float):
        yield from (value + 1, -1 - value, value + 200, None)
    else:
        yield from ("os.system", 1)


@pytest.mark.parametrize("kind", ["smooth", "surface", "lowess", "loess", "ridge", "grouped"])
def test_an_edited_file_is_refused_or_still_consistent(kind, path):
    description, arrays = parts(FOLDER / f"{kind}.nearfit")
    outcomes = []
    for edited in edits(description):
        rewrite(path, edited, arrays)
        with warnings.catch_warnings(action="ignore", category=nf.FitWarning):
            try:
                fit = nf.load(path)
                assert fit.predict(QUERY).shape == (6,)
                assert not fit.has_rows or fit.fitted.shape == (60,)
                outcomes.append("loaded")
            except nf.InputError:
                outcomes.append("refused")
    assert outcomes.count("refused") > 2 * outcomes.count("loaded")


def test_a_failed_save_leaves_the_old_file_and_no_litter(path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    path.write_text("precious")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        RECIPES["linear"]().save(path)
    assert path.read_text() == "precious"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")
def test_saving_keeps_links_and_permissions(path):
    path.touch(mode=0o600)
    link = path.with_name("latest")
    link.symlink_to(path)
    RECIPES["linear"]().save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    assert nf.load(path).y_name == "y"


def test_a_missing_folder_is_named(path):
    with pytest.raises(FileNotFoundError, match=r"nowhere.model\.nearfit"):
        RECIPES["linear"]().save(path.parent / "nowhere" / path.name)


@pytest.mark.parametrize(
    ("record", "field", "value"),
    [("stream", "degree", 4), ("stream", "count", 0), ("axes", "step", 0), ("grid", "values", 0)],
)
def test_an_inconsistent_streamed_smooth_is_refused(record, field, value, path):
    STREAMED["streamed"]().save(path)
    description, arrays = parts(path)
    (entry,) = [item for item in description["objects"] if item.get("record") == record]
    entry["fields"][field] = value if record == "stream" else {"object": value}
    rewrite(path, description, arrays)
    with pytest.raises(nf.InputError, match="inconsistent"):
        nf.load(path)
