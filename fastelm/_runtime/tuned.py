"""The tuned numbers of the default fit, each with its reason.

They were set on the raw, numeric and text tables of the comparison with gradient boosting; those
for clean targets and monotone fits, on made-up functions. Limits of precision and memory, and
sizes that only suit a cache, stand beside the code that they bound.
"""

# The size of the smooth layer
NODES = 900  # more gain little, and the cost goes with their square
NODES_BEFORE_GRIDS = 191  # grids do the fine work; with y, these fill whole vectors
NODES_A_ROOT_CLASS = 620  # many classes need more, and share the cost of the Gram matrix
THIN_NODES = 95  # so many, or a third, can choose the ridge for all
PATH_ROWS = 500  # and before grids, so many rows

# The search for its nodes
PILOT_ROUNDS, NODES_A_ROUND = (3, 6), 150  # the search costs a share of the fit that it serves
PILOT_GAIN, MOST_PILOTS = 0.85, 9  # while rounds lower the squared error by this ratio, it goes on
PILOT_ROWS, ROWS_A_NODE = (2000, 3000), 10  # they rank features, and know an error without folds
ROWS_A_FEATURE = 2  # with fewer, to rank the features is to fit their noise
PILOT_NODES = 96, 128  # half of the layer's: some for each kind of node; and one more a feature
NODES_A_PILOT_NODE = 10  # and the large layers of many classes repay larger pilots
OFFSPRING_SHARE, JITTER = 0.5, 0.5  # half the nodes vary a useful one; more would lose variety
PARENT_MEMORY = 0.5  # of their chance to be varied, which earlier pilots' nodes keep each round
FLOOR = 0.04  # of each distribution stays even, so that nothing is ruled out for good
RARE_FLAG, NODES_A_FLAG = 0.005, 10  # flags in under this share of the rows get a node each, if few
LEAST_EFFECT = 0.01  # of the residuals' variance, for a product of features to get nodes
WIDE = 500  # with more features than this and than nodes, no random node can use them all

# Straight nodes
TREND_GAIN = 0.95  # the error ratio by which a feature, other than time, earns a trend
TREND_NODES = 36  # as many nodes a sixth as steep are as free under a ridge as one, and straighter
CLOCK_GAIN = 0.8  # the same for ordered rows' time, which a cycle can flatter by chance
FORECAST_LEEWAY = 1.2  # how much more a linear forecast may err and still win; it ages better
ROWS_AN_EVENT, UNSEEN_SHARE = 8, 4  # how far a rare class excuses a linear fit's squared error

# Targets without noise. Errors are held-out ones, as shares of y's spread.
CLEAN_ROWS, CLEAN_FEATURES = 20, 40  # with fewer rows or more features, no trial can tell
ENOUGH = 1e-9  # an error that needs no bettering
FAINT = 0.01  # an error too small for the steps of grids to be worth their roughness
NEARLY_CLEAN = 0.1  # an error that may be all the layer's own; measured tables seldom get so low
HALF_GAIN = 0.85  # the error over that of half the nodes, where more would help again
INTERPOLATING = 0.3  # the training error over the held-out one, where no noise holds a fit back
DOUBTFUL, CLEAR_GAIN = 0.3, 0.85  # up to that error, on few rows, a trial decides by this ratio
CLEAN_NODES, CLEAN_NODES_A_ROW = (1000, 1200), 5  # gentle nodes are nearly dependent, so many
MANY_ROWS, STEEPER = 600, 1.7  # more rows resolve finer nodes than the search could
SHAPE_ROWS, SHAPE_NODES = 300, 700  # of the exact fits that choose the nodes' shape
FIRST_STEEPNESS, STEEPNESS_STEP = 0.7, 1.7  # most functions are within two steps of this
UNEVEN, REACH, STRAY = 0.3, 1.2, 0.7  # of the steepness in logs, and the places: for a full rank
RADIAL_ERRORS = 0.01, 0.7  # under that, sigmoids do as well; over it, noise is the likelier cause
RADIAL_ROWS = 20_000  # with more, grids come as close in a fraction of the time
RADIAL_ROWS_A_FEATURE = 10  # with fewer, the search for their widths wins by luck
RADIAL_GAIN = 0.6  # the error ratio that they need on many rows, where grids gain too
RADIAL_HOPE = 0.9  # on many rows, small pilots of those that win soon have this error ratio
RADIAL_PILOT_NODES, RADIAL_NODES = 800, 2000  # a bump is local, so it takes many

# The likelihood readout
RIDGE_RATIO, RIDGE_SLACK = 4.0, 3e-3  # the held-out loss is flat over such a step and gain
ROUGH = 1e-3  # a gain below this share of the objective is less than other rows would change
MOST_STEPS = 8  # from a least-squares start; further ones fit noise
FEW_OUTPUTS = 4  # with more, passes are dear: the first ridge stands, and the fit stops early
STEPPED_ROWS, STEPPED_EVENTS = 2000, 500  # with so many, the first ridge stands before grids too
STEP_GAIN = 0.001  # and steps go on while they gain this share of the held-out loss
STEP_SLACK = 0.01  # of the held-out loss: a step must then gain it before grids, or may lose it
TRUST = 10.0  # the held-out rows that it takes to rescale a fit

# Large tables in memory
SAMPLE_ROWS, LARGE_ROWS = 30_000, 45_000  # a sample makes the choices, where that saves a third

# Folds
ROWS_A_FOLD = 100  # 5 to 10 folds: small ones keep a lane near the whole fit, but judge it loosely
ENOUGH_HELD_ROWS, ENOUGH_HELD_EVENTS = 2500, 100  # these know a loss to a few percent
FEWEST_HELD_EVENTS = 30  # for these, most of the rows are held out, if need be
JUDGED_ROWS = 8000  # more would not change the stop or the weight

# The shape of a grid
FEWEST_GRID_ROWS = 100  # fewer held-out rows cannot show that steps help
MOST_DEPTH = 12  # one more gains nothing, and doubles the model
EDGE_ROWS = 5000  # twenty rows for each bin of a byte
PAIRED_FEATURES = 6  # their sums and differences give slanted cuts, which gain 1%

# Its cuts
GUIDE_ROWS = 20_000  # the pool from which each grid's sample comes
CUT_ROWS = 8000  # twice as many gain 0.3%, at twice the cost of choosing
ROWS_A_CUT_ROW = 25  # beside a pass over many rows, a larger sample costs nothing
CUT_RIDGE = 3.0  # in rows; far below RIDGE, so that small sharp regions are found
EVEN_SHARE = 0.35  # of the chances of columns stays even; the rest follows their wins
PAIR_PRIOR = 0.3  # sums and differences are many, and would crowd out the features

# The loop
SMOOTH_SHARE = 0.35  # grids can sharpen what the smooth fit leaves, but hardly undo its errors
RIDGE = 50.0  # in rows, between a cell and its parent
CLASS_CURVATURE = 0.15  # a row's usual p·(1 - p), which turns rows into curvature
FIRST_STEP, LAST_STEP = 0.07, 0.3  # a fit that is still gaining halfway can afford long steps
LARGEST_LOG_STEP = 2.0  # Newton's step overshoots where the curvature is near 0
ROUNDING = 0.002  # of the residuals' size: it costs nothing, and makes most neighbours equal
MOST_GRIDS, PATIENCE = 300, 20  # most tables stop sooner; grids past the best do no harm
PATIENT_ROWS = 100_000  # from here on, patience grows, and steps shorten to fit less noise
GRIDS_A_ROUND = 6  # their cuts are chosen at once, a round ahead, on threads of their own
NO_NOISE = 0.01  # of y's spread: the least unit for residuals, so that float32 holds them
SIGNIFICANT = 0.5  # standard errors by which grids must gain, to be kept at all

# Target means
MOST_MEANS = 32  # for a level; mixtures of more outputs still tell hundreds of classes apart
MOST_SMOOTHING = 300.0  # in rows; levels that differ by less may still matter together with others
MEAN_SIGNIFICANT = 1.0  # standard errors by which means must foretell the rows of other folds
SURE_ROWS, SURE_SMOOTHINGS = 50, 10  # from both on, training rows get the mean of all the folds
PLAIN_ROWS, PLAIN_RIDGE = 5000, 3.0  # of the linear fit whose residuals the means are of
TRUSTING_ROWS = 10.0  # that it takes to doubt that fit by half
DRAFT_ROWS = 100_000  # these settle the smoothing; the means are of all rows
PLAIN_REACH = 5.0  # in spreads; features further out would decide that fit alone

# Words
MOST_TERMS, MOST_TERM_WEIGHTS = 10_000, 40_000  # of a column: words and pairs; times the targets
WORDS_SIGNIFICANT = 2.5  # standard errors by which they must foretell the other half of the rows
WORD_RIDGE = 20.0  # in rows, where words explain nothing
WORD_STEPS = 4, 8, 8, 8, 8, 8, 8, 8  # of conjugate gradients at each ridge
SETTLED_RIDGE = 0.75  # of the last; while it falls faster, words all but settle y
MARKED_WORDS = 12  # the commonest get a feature each, so that nodes can combine them

# Monotone fits
MONOTONE_ROWS = 8000  # on which the nearest monotone fit is found; its target has no noise
MONOTONE_KNOTS = (0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)  # quantiles, for steps
MONOTONE_SHARE = 0.05  # of the smooth fit; grids that only rise cannot undo its blurred steps
MONOTONE_RIDGE = 0.3  # of the free fit's, which has been held back once already

# Contributions
BASELINE_ROWS, BASELINE_SAMPLE = 32, 512  # made-up rows, with the quantiles of so many real ones
PATHS_A_GRID = 8  # the errors of hundreds of grids cancel
STAGES, STAGE_ROWS = (2, 4, 8, 16, 32), 8  # of a path through smooth nodes; so many rows choose
SETTLED_SHARES = 0.15  # a smaller change, at twice the stages, is lost beside the sample's error
