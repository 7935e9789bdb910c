import copy
import io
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
from saved.write import ALL, DATA, FOLDER, QUERY, RECIPES, STREAMED, answers_of

import nearfit as nf

every_kind = pytest.mark.parametrize("kind", RECIPES)
RELEASED = json.loads((FOLDER / "answers.json").read_text())
quiet_about_degrees = pytest.mark.filterwarnings("ignore:.*windows:nearfit.FitWarning")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.nearfit"


def reloaded(fit, path):
    fit.save(path)
    return nf.load(path)


def parts(path):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    return json.loads(members.pop("fit.json")), members


def rewrite(path, description, arrays):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("fit.json", json.dumps(description))
        for name, content in arrays.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("kind", [kind for kind in RECIPES | STREAMED if kind != "automatic"])
def test_files_saved_earlier_still_give_their_predictions(kind):
    expected = json.loads((FOLDER / "predictions.json").read_text())[kind]
    assert_allclose(nf.load(FOLDER / f"{kind}.nearfit").predict(QUERY), expected, atol=1e-9)


@quiet_about_degrees
@pytest.mark.parametrize("kind", ALL)
def test_format_1_gives_the_values_bands_and_errors_of_its_release(kind, path):
    upgraded = nf.load(FOLDER / f"{kind}.nearfit")
    for fit in (upgraded, reloaded(upgraded, path)):
        found = answers_of(kind, fit)
        assert found.keys() == RELEASED[kind].keys()
        for name, expected in RELEASED[kind].items():
            if name == "band" and "textbook" in found and "loess" not in kind:
                found[name], expected = found[name][0], expected[0]  # corrected bands may improve
            if kind == "dependent" and name in ("stderr", "robust_covariance"):
                # A constant column hid the intercept's.
                assert np.ravel(found[name])[0] > 0
                slopes = (slice(1, None),) * np.ndim(expected)
                found[name], expected = np.array(found[name])[slopes], np.array(expected)[slopes]
            assert_allclose(found[name], expected, rtol=1e-6, atol=1e-8, err_msg=name)


@quiet_about_degrees
def test_an_old_automatic_fit_is_the_window_that_it_chose():
    fit = nf.load(FOLDER / "automatic_span.nearfit")
    assert fit.selection.candidates["span"][fit.selection.chosen] == fit.span
    plain = nf.smooth(fit.x, fit.y, span=fit.span, degree=fit.degree, kernel=fit.kernel)
    assert_allclose(fit.predict([0.01, 1.234, 20]), plain.predict([0.01, 1.234, 20]))


def test_the_old_robust_surface_has_rows_at_which_it_was_tamed():
    released = RELEASED["automatic_robust_surface"]
    assert abs(np.subtract(released["predict"], released["fitted"][1:])).max() > 0.01


@pytest.mark.parametrize("file", sorted(FOLDER.glob("format2/*.nearfit")), ids=lambda f: f.stem)
def test_format_2_files_have_not_drifted(file):
    with warnings.catch_warnings(action="error"):
        fit, released = nf.load(file), FOLDER / file.name
    names = {"levels": ("x", "kind"), "cube": ("time",)}.get(file.stem, ("x",))
    names = ("a", "site", "when", "b", "w") if file.stem == "additive" else names
    names = ("x0", "x1", "x2") if file.stem == "streamed_cells" else names
    assert fit.x_names == (nf.load(released).x_names if released.exists() else names)


@pytest.mark.parametrize(
    ("kind", "key", "value"),
    [("smooth", "robust_refits", 2), ("loess", "cell", 0.1), ("streamed", "degree", 2)],
)
def test_load_notices_a_curve_that_has_drifted(kind, key, value, path):
    description, arrays = parts(FOLDER / "format2" / f"{kind}.nearfit")
    description["model"][key] = value
    rewrite(path, description, arrays)
    with pytest.warns(nf.FitWarning, match="away from what it did when it was saved"):
        nf.load(path)


def test_a_file_is_json_and_npy_that_any_program_can_read(path):
    nf.smooth("a", ["z", "b"], data=DATA, bandwidth=0.5, n_jobs=2).save(path)
    description, arrays = parts(path)
    first, second = (response["model"] for response in description["responses"])
    assert (first["kind"], first["kernel"], first["size"]) == ("window", "gaussian", 0.5)
    assert first["x"] == second["x"]
    y = np.load(io.BytesIO(arrays[second["y"]["npy"]]))[slice(*second["y"]["rows"])]
    assert_array_equal(y, DATA["b"])
    assert "n_jobs" not in json.dumps(description)


def test_many_groups_need_no_more_members_than_two(path, rng):
    x, y = rng.normal(size=(2, 1000))
    counts = []
    for groups in (2, 100):
        nf.least_squares(x, y, by=np.arange(1000) % groups).save(path)
        counts.append(len(parts(path)[1]))
    assert counts[0] == counts[1]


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


either_format = pytest.mark.parametrize("folder", [FOLDER, FOLDER / "format2"], ids=["1", "2"])


@either_format
def test_truncated_and_foreign_files(folder, path):
    whole = (folder / "smooth.nearfit").read_bytes()
    cuts = [whole[:length] for length in range(0, len(whole), 97)]
    for content in [*cuts, b"x,y\n1,2\n", pickle.dumps(RECIPES["linear"]())]:
        path.write_bytes(content)
        with pytest.raises(nf.InputError, match=r"model\.nearfit is not a fit .* truncated"):
            nf.load(path)
    with path.open("wb") as file:
        np.savez(file, x=DATA["a"])
    with pytest.raises(nf.InputError, match="not a fit"):
        nf.load(path)


@either_format
def test_no_flipped_bit_changes_a_prediction(folder, path):
    whole = (folder / "linear.nearfit").read_bytes()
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
@either_format
def test_an_edited_file_is_refused_or_still_consistent(kind, folder, path):
    description, arrays = parts(folder / f"{kind}.nearfit")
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
    ("key", "value"), [("degree", 4), ("rows", 0), ("spacing", "low"), ("sums", "nodes")]
)
def test_an_inconsistent_streamed_smooth_is_refused(key, value, path):
    STREAMED["streamed"]().save(path)
    description, arrays = parts(path)
    model = description["model"]
    entry = model if key in model else model["patches"][0]["cells"][0]
    entry[key] = entry.get(value, value)
    rewrite(path, description, arrays)
    with pytest.raises(nf.InputError, match=f"damaged .*{key}"):
        nf.load(path)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(("handler", "status"), [("SIG_DFL", -1), ("SIG_IGN", 0)])
def test_a_terminal_closed_during_a_save_leaves_no_draft(handler, status, path):
    script = f"""
import os, signal, nearfit
signal.signal(signal.SIGHUP, signal.{handler})
os.fsync = lambda _: signal.raise_signal(signal.SIGHUP)
nearfit.least_squares([0, 1, 2], [1, 3, 4]).save({str(path)!r})
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == status
    assert list(path.parent.iterdir()) == ([] if status else [path])
