import numpy as np
import PIL.Image
import pytest
import SimpleITK as sitk
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from meanshiftseg import InputError, read_image
from meanshiftseg.files.images import read_channels, source_files
from meanshiftseg.files.tiff import describe_tiff

SPACING_UM = (0.064, 0.08, 0.2)
TZCYX = np.random.default_rng(0).integers(0, 4000, (2, 3, 4, 10, 12)).astype(np.uint16)
ZYX = TZCYX[0, :, 0]


def write_imagej(path, data=ZYX, axes="ZYX", unit="micron", scale=1.0, **options):
    x, y, z = np.multiply(SPACING_UM, scale)
    metadata = {"axes": axes, "unit": unit, "spacing": z}
    tifffile.imwrite(path, data, imagej=True, resolution=(1 / x, 1 / y), metadata=metadata, **options)
    return path


def write_ome(path, data=ZYX, axes="ZYX", unit="µm", scale=1.0, **options):
    metadata = {"axes": axes}
    for axis, length in zip("XYZ", SPACING_UM, strict=True):
        metadata |= {f"PhysicalSize{axis}": length * scale, f"PhysicalSize{axis}Unit": unit}
    tifffile.imwrite(path, data, ome=True, photometric="minisblack", metadata=metadata, **options)
    return path


def write_plain(path, data=ZYX, **options):
    tifffile.imwrite(path, data, metadata=None, photometric="minisblack", **options)
    return path


def assert_is_stack(image, voxels):
    np.testing.assert_array_equal(sitk.GetArrayFromImage(image), voxels)
    assert image.GetSpacing() == pytest.approx(SPACING_UM, rel=1e-5)
    assert image.GetDirection() == tuple(np.eye(3).ravel())
    assert image.GetMetaData("unit") == "um"


@given(st.permutations("TZC"), st.integers(1, 2), st.integers(1, 4), st.sampled_from([None, "zlib"]))
def test_any_order_of_axes(tmp_path_factory, order, time_point, channel, compression):
    data = TZCYX.transpose(*map("TZC".index, order), 3, 4)
    path = write_ome(tmp_path_factory.mktemp("ome") / "a.ome.tif", data, "".join(order) + "YX", compression=compression)
    assert_is_stack(read_image(path, channel, time_point=time_point), TZCYX[time_point - 1, :, channel - 1])


def test_an_imagej_hyperstack_needs_its_choices(tmp_path):
    path = write_imagej(tmp_path / "a.tif", TZCYX, "TZCYX")
    layout = describe_tiff(path)
    assert (layout.axes, layout.channels, layout.time_points) == ("TZCYX", 4, 2)
    for choices, message in [
        ({"channel": 1}, "2 time points"),
        ({"time_point": 1}, "4 channels"),
        ({"time_point": 1, "channel": 5}, "no channel 5"),
        ({"time_point": 1, "channel": 0}, "from 1"),
    ]:
        with pytest.raises(InputError, match=message):
            read_image(path, **choices)
    for index, image in enumerate(read_channels(path, time_point=2)):
        assert_is_stack(image, TZCYX[1, :, index])


@pytest.mark.parametrize(
    ("write", "unit", "scale"),
    [
        (write_imagej, "um", 1),
        (write_imagej, "\\u00B5m", 1),
        (write_imagej, "nm", 1e3),
        (write_imagej, "mm", 1e-3),
        (write_ome, "nm", 1e3),
        (write_ome, "mm", 1e-3),
    ],
)
def test_units_become_micrometres(tmp_path, write, unit, scale):
    assert_is_stack(read_image(write(tmp_path / "a.tif", unit=unit, scale=scale)), ZYX)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize("options", [{"byteorder": ">"}, {"tile": (16, 16), "bigtiff": True}])
def test_bit_depths_and_layouts(tmp_path, dtype, options):
    voxels = (ZYX % 100).astype(dtype)
    assert_is_stack(read_image(write_plain(tmp_path / "a.tif", voxels, **options), spacing=SPACING_UM), voxels)


def test_imagej_with_only_its_first_page_listed(tmp_path):
    path = write_imagej(tmp_path / "a.tif", TZCYX[0], "ZCYX", truncate=True, byteorder=">")
    assert_is_stack(read_image(path, 3), TZCYX[0, :, 2])


@pytest.mark.parametrize("compression", ["tiff_lzw", "packbits"])
def test_compression_that_tifffile_leaves_to_others(tmp_path, compression):
    first, *rest = map(PIL.Image.fromarray, ZYX)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest, compression=compression)
    assert_is_stack(read_image(tmp_path / "a.tif", spacing=SPACING_UM), ZYX)


def test_colours_are_channels(tmp_path):
    zyxs = TZCYX[0, :, :3].transpose(0, 2, 3, 1).astype(np.uint8)
    assert_is_stack(read_image(write_imagej(tmp_path / "a.tif", zyxs, "ZYXS"), 3), zyxs[..., 2])


def test_a_stack_without_its_voxel_size_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", ZYX, imagej=True, resolution=(2, 4), metadata={"axes": "ZYX", "unit": "um"})
    with pytest.raises(InputError, match=r"only x = 0.5, y = 0.25"):
        read_image(tmp_path / "a.tif")
    for path in (write_imagej(tmp_path / "b.tif", unit="pixel"), write_plain(tmp_path / "c.tif", resolution=(72, 72))):
        with pytest.raises(InputError, match="give the spacing"):
            read_image(path)


@pytest.mark.parametrize(
    "options", [{"photometric": "rgb", "planarconfig": "separate"}, {"imagej": True, "metadata": {"axes": "CYX"}}]
)
def test_three_slices_saved_as_colours_need_their_axes(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", ZYX, **options)
    with pytest.raises(InputError, match="give the right axes"):
        read_image(tmp_path / "a.tif", spacing=SPACING_UM)
    with pytest.raises(InputError, match="do not fit"):
        read_image(tmp_path / "a.tif", spacing=SPACING_UM, axes="ZCYX")
    assert_is_stack(read_image(tmp_path / "a.tif", spacing=SPACING_UM, axes="zyx"), ZYX)


def test_planes_appended_one_by_one_are_a_stack(tmp_path):
    for plane in ZYX:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    assert_is_stack(read_image(tmp_path / "a.tif", spacing=SPACING_UM), ZYX)


def test_several_series(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for voxels, scale in ((ZYX, 2), (ZYX + 1, 1)):
            sizes = {f"PhysicalSize{axis}": scale * length for axis, length in zip("XYZ", SPACING_UM, strict=True)}
            writer.write(voxels, photometric="minisblack", metadata={"axes": "ZYX", **sizes})
    with pytest.raises(InputError, match="2 series;"):
        read_image(tmp_path / "a.ome.tif")
    assert_is_stack(read_image(tmp_path / "a.ome.tif", series=2), ZYX + 1)


@pytest.mark.parametrize("write", [write_imagej, write_ome, write_plain])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_cut_never_gives_a_shorter_or_blanker_stack(tmp_path, capfd, write, compression):
    voxels = TZCYX[0].reshape(12, 10, 12)
    path = write(tmp_path / "a.tif", voxels, compression=compression)
    data, refusals = path.read_bytes(), 0
    for kept in range(0, len(data), 37):
        path.write_bytes(data[:kept])
        try:
            assert_is_stack(read_image(path, spacing=SPACING_UM), voxels)
        except InputError:
            refusals += 1
    assert refusals > len(data) / 37 / 2
    assert capfd.readouterr() == ("", "")


def test_a_header_that_claims_terabytes(tmp_path):
    path = write_plain(tmp_path / "a.tif", compression="zlib")
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for page in tiff.pages:
            for name in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                page.tags[name].overwrite(2_000_000)
    with pytest.raises(InputError, match="limit"):
        read_image(path, spacing=SPACING_UM)


def test_an_ome_stack_with_a_file_for_each_plane(tmp_path):
    sizes = " ".join(f'PhysicalSize{axis}="{length}"' for axis, length in zip("XYZ", SPACING_UM, strict=True))
    planes = "".join(
        f'<TiffData FirstZ="{z}" PlaneCount="1"><UUID FileName="z{z}.ome.tif">urn:uuid:{z}</UUID></TiffData>'
        for z in range(3)
    )
    for z, plane in enumerate(ZYX):
        description = (
            f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{z}"><Image ID="Image:0">'
            f'<Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="12" SizeY="10" SizeZ="3" SizeC="1" SizeT="1" {sizes}>'
            f'<Channel SamplesPerPixel="1"/>{planes}</Pixels></Image></OME>'
        )
        write_plain(tmp_path / f"z{z}.ome.tif", plane, description=description)
    assert_is_stack(read_image(tmp_path / "z1.ome.tif"), ZYX)
    assert len(source_files(tmp_path / "z1.ome.tif")) == 3
    (tmp_path / "z2.ome.tif").unlink()
    with pytest.raises(InputError, match="planes are missing"):
        read_image(tmp_path / "z0.ome.tif")


def test_describing_a_vendor_file_says_how_to_convert_it(tmp_path):
    (tmp_path / "stack.nd2").write_bytes(b"Nikon")
    with pytest.raises(InputError, match="Bio-Formats"):
        describe_tiff(tmp_path / "stack.nd2")
