import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import load_sample_image

import fastcondense as fc

CHANNELS = [(), (1,), (2,), (3,), (4,)]


def noise(*shape, top=256):
    return np.random.default_rng(0).integers(top, size=shape, dtype=np.uint8)


def premultiplied(colors, opaque=255):
    alpha = colors[..., -1:].astype(float)
    return np.concatenate([colors[..., :-1] * alpha / opaque, alpha], axis=-1)


def restored(image, n_colors, **options):
    palette, indices = fc.quantize(image, n_colors, random_state=0, **options)
    assert len(palette) <= n_colors
    return palette[indices]


@pytest.mark.parametrize("channels", CHANNELS)
@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "i4", "i8", "f2", "f4", "f8"])
def test_each_pixel_gets_the_nearest_colour_of_a_palette_of_its_type(channels, dtype):
    picture = noise(30, 40, *channels).astype(dtype)
    picture.setflags(write=False)
    palette, indices = fc.quantize(picture, 8, random_state=0)
    assert (palette.shape, palette.dtype) == ((8, *channels), picture.dtype)
    assert (indices.shape, indices.dtype) == ((30, 40), np.uint8)
    pixels, palette = picture.reshape(1200, -1), palette.reshape(8, -1)
    table = cdist(pixels, palette)
    if channels in [(2,), (4,)] and pixels.min() >= 0:
        opaque = 65535 if dtype == ">u2" else 255
        table = cdist(premultiplied(pixels, opaque), premultiplied(palette, opaque))
        table[np.ix_(pixels[:, -1] == opaque, palette[:, -1] != opaque)] = np.inf
    assert table[np.arange(1200), indices.ravel()] == pytest.approx(table.min(axis=1))


@pytest.mark.parametrize("channels", CHANNELS)
@pytest.mark.parametrize("dtype", ["?", "u1", "f4", "f8"])
def test_few_colours_come_back_unchanged(channels, dtype):
    colors = (noise(7, *channels) / 3).astype(dtype)
    picture = colors[noise(20, 30, top=7)]
    assert_array_equal(restored(picture, 7), picture, strict=True)


def test_few_colours_come_back_unchanged_though_a_sample_would_miss_some():
    picture = np.zeros((900, 900, 3), np.uint8)
    picture[::90, 5] = noise(10, 3)
    assert_array_equal(restored(picture, 11), picture)


def test_grey_levels_are_counted_over_the_whole_picture():
    picture = np.zeros((900, 900), np.uint8)
    picture[450:], picture[-1, -1] = 100, 255
    assert_array_equal(restored(picture, 3), picture)
    assert (restored(picture.T, 1) == 50).all()


def test_a_rare_vivid_colour_survives_in_a_dull_picture():
    picture = noise(900, 900, 3, top=3)
    picture[77, 77] = 255, 0, 0
    assert restored(picture, 16)[77, 77].tolist() == [255, 0, 0]


@pytest.mark.statistical
def test_a_photograph_is_as_faithful_as_with_scikit_learn():
    picture = load_sample_image("flower.jpg")[::2, ::2]
    ours = theirs = 0
    for seed in range(16):
        palette, indices = fc.quantize(picture, 16, random_state=seed)
        ours += np.square(palette[indices].astype(float) - picture).sum()
        theirs += KMeans(16, random_state=seed).fit(picture.reshape(-1, 3).astype(float)).inertia_
    assert 10 * np.log10(ours / theirs) < 0.15


def test_one_colour_is_the_rounded_mean():
    assert restored(np.uint8([[0, 255, 255, 255, 254]]), 1).tolist() == [[204] * 5]


def test_more_than_256_colours_get_wider_indices():
    palette, indices = fc.quantize(noise(40, 40, 3), 300, random_state=0)
    assert (len(palette), indices.dtype, indices.max()) == (300, np.uint16, 299)


@pytest.mark.parametrize("scale", [2.0**-600, 2.0**600])
def test_scale_does_not_matter(scale):
    picture = noise(20, 20, 3, top=2) * 100.0 + np.random.default_rng(1).random((20, 20, 3))
    assert restored(picture * scale, 8) / scale == pytest.approx(restored(picture, 8))


@pytest.mark.parametrize(
    ("mode", "seen_as"),
    [("L", "L"), ("1", "1"), ("RGB", "RGB"), ("RGBA", "RGBA"), ("P", "RGB"), ("CMYK", "RGB")],
)
def test_pillow_images(mode, seen_as):
    image = Image.fromarray(noise(20, 30, 3)).convert(mode)
    assert_array_equal(restored(image, 8), restored(np.asarray(image.convert(seen_as)), 8))


def test_a_palette_image_keeps_its_transparency():
    image = Image.fromarray(noise(20, 30, top=4)).convert("P")
    image.info["transparency"] = 0
    assert_array_equal(restored(image, 4), np.asarray(image.convert("RGBA")))


def test_threads_and_layout_do_not_change_a_bit():
    picture = noise(300, 300, 3)
    expected = restored(picture, 32, n_jobs=1)
    assert_array_equal(restored(picture, 32, n_jobs=-1), expected)
    assert_array_equal(restored(np.asfortranarray(picture), 32), expected)


def test_scikit_learn_is_not_imported():
    code = "import sys, fastcondense as fc; fc.quantize; sys.exit('sklearn' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("image", "n_colors", "message"),
    [
        (noise(4, 4), 0, "n_colors"),
        (noise(4, 4), 2.5, "n_colors"),
        (noise(4), 2, "shape"),
        (noise(3, 8, 8), 2, "1 to 4 channels"),
        (noise(0, 4, 3), 2, "at least one pixel"),
        ("photo.png", 2, "Pillow image or an array"),
        ([[0, np.nan]], 2, "NaN"),
        ([[0, 2**60]], 2, "too large"),
    ],
)
def test_bad_input_names_its_cause(image, n_colors, message):
    with pytest.raises(ValueError, match=message):
        fc.quantize(image, n_colors)


def test_alpha_is_kept_from_a_palette_and_from_premultiplied_grey():
    image = Image.fromarray(noise(8, 8, top=2))
    image.putpalette([255, 0, 0, 0, 0, 0, 255, 255], "RGBA")
    assert_array_equal(restored(image, 2), np.asarray(image.convert("RGBA")))
    grey = Image.fromarray(noise(8, 8, 2)).convert("La")
    assert_array_equal(restored(grey, 64), np.asarray(grey.convert("LA")))


def in_type(picture, dtype):
    opaque = {"u1": 255, "u2": 65535, "i8": 255}.get(dtype, 1)
    return (picture * (opaque / 255)).astype(dtype), opaque


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2", "i8", "f2", "f4", "f8"])
@pytest.mark.parametrize("n_colors", [2, 8])
def test_clear_and_opaque_pixels_stay_so(channels, dtype, n_colors):
    picture = noise(5, 256, channels)
    picture[0, :, -1], picture[1:, :, -1] = 0, np.arange(256)
    picture, opaque = in_type(picture, dtype)
    alpha = restored(picture, n_colors)[..., -1]
    assert (alpha[picture[..., -1] == 0] == 0).all()
    assert (alpha[:, -1][1:] == opaque).all()


def test_clear_and_opaque_pixels_stay_so_though_a_sample_would_miss_them():
    picture = noise(600, 600, 4).clip(1, 254)
    picture[7, 7:9, -1] = 0, 255
    assert restored(picture, 4)[7, 7:9, -1].tolist() == [0, 255]


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("dtype", ["u1", "u2", "f4"])
@pytest.mark.parametrize("size", [30, 300])
def test_hidden_colours_share_one_entry(channels, dtype, size):
    picture = noise(8, channels).clip(1)[noise(size, size, top=8)]
    picture[:9] = noise(9, size, channels)
    picture[:9, :, -1] = 0
    picture, _ = in_type(picture, dtype)
    palette, indices = fc.quantize(picture, 9, random_state=0)
    assert_array_equal(palette[indices][9:], picture[9:], strict=True)
    assert palette[np.unique(indices[:9]), -1].tolist() == [0]


def test_an_opaque_picture_stays_opaque_and_a_clear_one_clear():
    for alpha in (0, 1):
        picture = np.dstack([noise(50, 50, 3) / 255, np.full((50, 50), alpha)])
        assert (restored(picture, 7)[..., -1] == alpha).all()


def test_one_colour_is_the_mean_of_what_can_be_seen():
    picture = np.uint8([[[200, 200], [0, 0]]])
    assert restored(picture, 1).tolist() == [[[200, 100]] * 2]
