"""The constants of the nodule method that were tuned on data. ``benchmarks.constants`` measures what each earns.

A level or a fill is a share of the contrast: 0 is the lung around a nodule, and 1 the nodule.
"""

# Proposing
RADIUS_IN_SIGMAS = 1.55
"""A blurred nodule's radius over the standard deviation fitted to it."""
HEADROOM_HU = 70.0
"""How far above a nodule's attenuation the CT is clipped."""
WIDER_STARTS = (1.5, 2.2)
"""Outlines are also traced from balls of these multiples of the favourite's radius, in case it is only a part."""
HALO_CONTRAST_HU = (140.0, 200.0)
"""How far above lung the haze around a solid core may be ground glass, and where it surely is."""
HALO_SHOULDER = (1.15, 1.35)
"""The same for a narrow halo, by how many times higher it stands than an edge that fades steadily."""
HALO_OVER_BLUR_HU = 35.0
"""How far that shoulder stands above the core's own blur, which a soft kernel makes as rounded."""
THIN_HALO_HU = 8.0
"""How far the second millimetre outside a core stands above that blur, if a halo may end there."""
FAINT_HALO_HU = 40.0
"""How far above lung it may still be where the blur has ended."""
HAZY_SIDE = 0.2
"""The share of a core's rays that must lead into level haze, for the core to lie at the rim of a larger nodule."""

# Outlining
ROUNDING = 0.3
"""How far an ellipsoid is blended with a ball, so that a poor first shape does not confine the rays."""
TOLERATED_DIP = 0.035
"""Depth times length of the largest dark gap that a ray crosses, such as an airway, over contrast times radius."""
FAINT_EDGE_RISE = 0.1
"""A faint nodule's edge is taken this much higher, clear of the noise."""
MIN_FACING_COSINE = 0.68
"""A ray that meets a surface more obliquely is grazing a wall or a vessel."""
MAX_SPIKE_RATIO = 1.2
"""A ray that is this much longer than its neighbours has run down a vessel."""
REFINEMENTS = 2
SAME_OUTLINE = 0.01
"""A trace this like a clean outline is taken for it. Balls that lie an eighth of a radius apart differ this much."""
SAME_FIT = 0.03
"""A fit this like one that led to a clean outline is not traced."""
REALLY_DIFFERENT = 0.055
"""The difference of two balls of which one has 2.3 times the volume, or lies 0.3 radii aside."""

# Judging: costs in units by which the odds of a solid nodule's outline fall e-fold
LOBE_COST = 37.0
"""For cutting off lobes as large as the outline."""
LEFTOVER_COST = 38.0
"""For tissue all around that is neither in the outline nor wall."""
LOOSE_COST = 6.0
"""For an outline none of which lies on an edge."""
NECK_COST = 40.0
"""For holding two bodies that touch in one point."""
BONE_COST = 400.0
"""For a mass that is all bone: one that takes in ribs has leaked through the chest wall."""
FAINTNESS_COST = 5.0
"""For each e-fold fall in contrast."""
SMALLNESS_COST = 1.0
"""For each e-fold fall in radius."""
CLEAN_COST = -26.0
"""An outline that costs less is solid, and leaves little unexplained."""
MISS_COST_PER_MM = 2.5
"""For not holding the click, which is all that the click has to say."""

# Status
CLOSE_ODDS = 0.7
"""The result is doubtful once a really different outline has these odds against the best."""
SURE_DISTINCTNESS = -0.02
MIN_DISTINCTNESS = -0.85
"""See ``verdict.Shape``: under the first an outline is doubtful, and under the second it fails."""
FAINT_DISTINCTNESS = 0.15
"""How much more distinct a nodule with no contrast would have to be."""
FREE_BALL = 0.3
"""A shape whose attachment and elongation add up to less is no vessel, whatever lies beyond its two sides."""
ELONGATION_WEIGHT = 0.22

# Voxels. Radiologists outline the whole blurred rim, so the mask follows the foot of the edge, not its half height.
FOOT_LEVEL = 0.33
MIN_FILL = 0.41
"""How full a voxel must be. The next two add to that."""
ATTACHED_RISE = 0.22
RISE_PER_CALCIUM_HU = 0.15e-3
"""Calcium's blur reaches farther."""
MARGIN_MM = 2.3
"""How far past the outline of a 10 mm nodule a full voxel still counts. It grows with the root of the size."""
MASS_MARGIN = 2.3
"""How many times wider that is for a mass of 70 mm, which fills the corners between the walls that it meets."""
DENOISE_MM = 0.5
FAINT_DENOISE_IN_RADII = 0.25
"""More smoothing for ground glass, which is mottled."""
CORE_DEPTH_MM = 1.5
"""Every voxel this deep under a ray's end counts, which keeps cavities."""
