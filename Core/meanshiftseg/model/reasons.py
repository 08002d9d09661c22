"""Why a result is doubtful or failed. Programs test the code; people read the sentence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, unique

from meanshiftseg.translation import Text
from meanshiftseg.translation import tr as _


@unique
class Code(Enum):
    """Stored studies hold these names, so a name never changes. Its sentence may."""

    # Either method
    CANCELLED = _("The run was cancelled before this seed was reached.")
    OUTSIDE_IMAGE = _("The point is outside the volume.")
    REFUSED = _("{message}")
    DUPLICATE_OF_SEED = _("Duplicate: seed {number} is on the same object.")
    DUPLICATE_OF_NEIGHBOURS = _("Duplicate: its neighbours cover the whole object.")
    DUPLICATE_OF_SEGMENT = _("Duplicate: an existing segment already covers this object.")
    EDITED = _("Edited by hand.")
    ERASED = _("Its segment was erased by hand.")
    IMAGE_CHANGED = _("The image has changed since it was outlined; segment it again, or check the outline.")
    FROM_POINTS_ALONE = _("No object was found here, so the outline follows the points alone.")
    FILLED_SLICES = _("The series has no image at {count} of its slices, so these were interpolated.")

    # Nodules
    NOT_IN_LUNG = _("Nothing at the click is set in lung.")
    NO_FURTHER_CANDIDATE = _("There is no further candidate near the click.")
    NO_EDGE = _("What lies at the click has no edge towards lung.")
    NO_WHOLE_VOXEL = _("The outline holds no whole voxel.")
    MISSES_CLICK = _("The nearest structure does not reach the click; click inside the nodule.")
    NO_AERATED_LUNG = _("There is no aerated lung around the click.")
    FAINT = _("It stands only {contrast_hu:.0f} HU above the lung around it.")
    ATTACHED = _("Too little of its outline is a clear edge towards lung; it may be wall, rib, mediastinum or haze.")
    TUBULAR = _("It goes on at both ends, like a vessel.")
    ELONGATED = _("It is long or flat, like a vessel, a fissure or a scar.")
    DENSE_SURROUNDINGS = _("Its surroundings are too dense for lung, at {lung_hu:.0f} HU.")
    SIZE_OUT_OF_RANGE = _("At {diameter_mm:.1f} mm it is outside the range of 3 to 100 mm.")
    CLICK_OUTSIDE = _("The click lies outside the outline; check that this is the nodule that you meant.")
    CLOSE_CONTEST = _("Another outline fits nearly as well; look at the alternatives.")
    VESSEL_ALONGSIDE = _("A vessel seems to run along its side, inside the outline; exclude points cut it off.")
    HAS_ARMS = _("Tissue that may be part of it reaches out of the outline; include points bring it in.")
    TAKES_IN_LUNG = _("The outline bridges a hollow that is open to the lung; exclude points take that out.")
    HAS_HALO = _(
        "Haze surrounds it, so this may be only the solid core; see the alternatives, or move the seed into the haze."
    )
    TOO_SMALL_TO_FIND = _("What lies at the click is too small: nodules of 3 mm and more are looked for.")
    POOR_FIT = _("No fit near the click passed the goodness-of-fit test.")
    CUT_BY_IMAGE_EDGE = _("The edge of the image cuts it, so it may be larger than measured.")
    TOUCHES_PADDING = _("It touches voxels with no value, such as padding outside the field of view.")
    THICK_SLICES = _("Slices of {slice_mm:g} mm are too thick to measure a nodule of this size.")
    IN_PIECES = _("It is in {count:.0f} pieces. The volume is that of all, and the diameters are those of the largest.")
    SWAPPED_COORDINATES = _(
        "With RAS and LPS swapped the seed is on a nodule, so check which system its coordinates are in."
    )

    # Follow-up
    NO_BASELINE = _("It was not segmented at baseline.")
    NOT_FOLLOWED = _("It has no result in the later scan; run follow-up again.")
    NOT_COVERED = _("The later scan does not cover it.")
    NOT_COVERED_EARLIER = _("The earlier scan does not cover it.")
    ANATOMY_MISMATCH = _("The anatomy around it does not match between the scans; check that they are of one patient.")
    OTHER_PATIENT = _("The vessels of the two scans do not match; check that they are of one patient, lying alike.")
    OTHER_PATIENT_ID = _("The scans' patient IDs differ; if they are of one patient, turn off the check of the ID.")
    MERGED_OR_GONE = _("It has merged with another nodule, or gone.")
    GONE = _("It has gone: no nodule is left in its place.")
    NOT_THERE_YET = _("It was not there yet: its place is clear lung.")
    HIDDEN = _("No nodule stands out in its place, which is not clear lung; fluid or consolidation may cover it.")
    MAY_BE_COVERED = _(
        "Fluid or consolidation may cover it: this outline is far larger, or has far less lung around it. If it is the"
        " nodule, put an include point in it."
    )
    BASELINE_DOUBTFUL = _("Its baseline outline is doubtful.")
    BASELINE_MOVED = _("Its baseline outline is now on another object; run follow-up again.")
    NOT_WHERE_EXPECTED = _("It is not where the baseline puts it; check that the two are one nodule.")
    UNLIKE_PROTOCOLS = _("The scans differ in slices or kernel, and the verdict turns on how that is allowed for.")
    CHANGE_WITHIN_UNCERTAINTY = _(
        "Its volume changed by {percent:+.0f}%, which is within the two volumes' uncertainty."
    )
    ONLY_OUTLINES_DIFFER = _("The outlines differ more than the images do; check both.")

    # Surfaces
    NO_OBJECT = _("No object stands out here; check the seed, the radius and the polarity.")
    COLLAPSED = _("The surface collapsed; check the seed and the radius.")
    TOUCHES_BORDER = _("The object touches the image's border, so it may be incomplete.")
    TOO_SMALL = _("The surface may have collapsed: it is under half the expected radius.")
    MISSING_VALUES = _("Part of the object has no values (NaN).")
    TOO_LARGE = _("The surface may have leaked: it is over twice the expected radius.")
    UNCLEAR_EDGE = _("The surface may have leaked: much of it lies on no clear edge.")
    GOES_ON = _("The object seems to go on past the surface; if it is lobed or concave, turn radial projection off.")
    NOT_CONVERGED = _("The surface did not converge; try more smoothness.")
    HEIGHT_UNKNOWN = _(
        "The image looks like widefield, whose blur hides the object's height; give the widefield NA and the immersion"
        " index."
    )
    LENS_MISMATCH = _("The stack is too noisy to undo its blur, or is not widefield; if it is not, leave out the NA.")
    UNCONVINCING_IMAGE = _("Nothing in this image looks clearly like a nucleus; check the channel.")
    STRANDED = _("The surface lies inside the object; start from a larger outline.")
    PINCHED = _("It narrows in the middle, and may be two objects; if so, click each.")
    TOO_THIN = _("It is too thin to measure with this lens and these slices; it needs a higher NA or thinner slices.")
    STACK_ENDS_TOO_NEAR = _("The stack ends within a depth of field of it, so its height is unsure; image further.")
    NO_SHARP_EDGE = _("It has no sharp edge, and may be glow or uneven background.")
    TOUCHES_FILL = _("It touches voxels that were filled in, such as a wedge of zeros, so it may be incomplete.")
    SATURATED = _("{channel} is saturated in {percent:.0f}% of it, so its intensity there reads too low.")
    FEW_SLICES = _("It spans only {count:.0f} slices, which leaves its volume uncertain by a quarter or more.")
    INSIDE_LARGER = _("It lies inside a larger object, and may be a patch of that; give a rough radius.")
    MAY_BE_DEBRIS = _(
        "It is far smaller than the other objects, and may be debris; if so, delete it or set the smallest radius."
    )
    SEED_OUTSIDE = _("The seed lies outside the surface.")


DUPLICATE_CODES = frozenset({Code.DUPLICATE_OF_SEED, Code.DUPLICATE_OF_NEIGHBOURS, Code.DUPLICATE_OF_SEGMENT})


@dataclass(frozen=True)
class Reason:
    """A code, with the values that its sentence names."""

    code: Code
    values: Mapping[str, float | str] = field(default_factory=dict)

    @property
    def sentence(self) -> Text:
        return self.code.value.format(**self.values)
