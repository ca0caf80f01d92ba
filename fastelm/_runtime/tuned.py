"""The tuned numbers of the default fit, each with its reason.

They were set on the raw, numeric and text tables of the comparison with gradient boosting; those
for clean targets and monotone fits, on made-up functions. Limits of precision and memory, and
sizes that only suit a cache, stand beside the code that they bound.
"""

# The size of the smooth layer
NODES = 900  # more gain little, and the cost goes with their square
NODES_A_ROOT_CLASS = 620  # many classes need more, and share the cost of the Gram matrix
NODES_BESIDE_GRIDS = 255, 2000  # the least and the most, where grids do the fine work
NODES_A_CLASS = 120  # between those; 200 take up to twice as long, for a few percent of the loss
THIN_NODES = 95  # so many, or a third, can choose the ridge for all
PILOT_ROWS, ROWS_A_NODE = (2000, 3000), 10  # they rank features, and know an error without folds

# The contest
SIGNIFICANT = 0.5  # standard errors by which a member must gain, to join the blend at all
CLEAR_GAIN = 0.75  # the ratio of losses that earns a bolder or a dearer member its place
LUCKY_NATS = 10.0  # of held-out log-likelihood, which a fit without a ridge seldom gains by chance
FEWEST_GRID_ROWS = 100  # fewer held-out rows cannot show that steps help
CLEAN_ROWS, CLEAN_FEATURES = 20, 40  # with fewer rows or more features, no trial can tell
MANY_ROWS = 600  # beyond which a trial of gentle or radial nodes sees only some of them

# Large tables in memory
SAMPLE_ROWS, LARGE_ROWS = 30_000, 45_000  # a sample makes the choices, where that saves a third

# Folds
ROWS_A_FOLD = 100  # 5 to 10 folds: small ones keep a lane near the whole fit, but judge it loosely
ENOUGH_HELD_ROWS, ENOUGH_HELD_EVENTS = 2500, 100  # these know a loss to a few percent
FEWEST_HELD_EVENTS = 30  # for these, most of the rows are held out, if need be

# Target means
MOST_MEANS = 32  # for a level; mixtures of more outputs still tell hundreds of classes apart
MOST_SMOOTHING = 300.0  # in rows; levels that differ by less may still matter together with others
MEAN_SIGNIFICANT = 1.0  # standard errors by which means must foretell the rows of other folds
SURE_ROWS, SURE_SMOOTHINGS = 50, 10  # from both on, training rows get the mean of all the folds
PLAIN_ROWS, PLAIN_RIDGE = 5000, 3.0  # of the linear fit whose residuals the means are of
TRUSTING_ROWS = 10.0  # that it takes to doubt that fit by half
DRAFT_ROWS = 150_000  # these settle the smoothing; the means are of all rows
PLAIN_REACH = 5.0  # in spreads; features further out would decide that fit alone

# Slopes by level
SLOPES_SIGNIFICANT = 4.0  # standard errors by which the halves must agree; many pairs are tried
LEAST_SLOPE_GAIN = 0.07  # of what the means leave; grids find smaller ones about as well
MOST_SLOPES, SLOPED_NUMBERS, SLOPED_TARGETS = 4, 6, 3
SLOPE_ROWS, SLOPE_ROWS_A_LEVEL = 3000, 20  # on which pairs are tried

# Spreads by level
LEAST_SPREAD, SPREAD_ROWS = 0.2, 10  # how far levels of so many rows must differ in their noise

# Words
MOST_TERMS, MOST_TERM_WEIGHTS = 10_000, 40_000  # of a column: words and pairs; times the targets
WORDS_SIGNIFICANT = 2.5  # standard errors by which they must foretell the other half of the rows
WORD_RIDGE = 20.0  # in rows, where words explain nothing
WORD_STEPS = 4, 8, 8, 16, 16, 16, 16, 16  # of conjugate gradients at each ridge
SETTLED_WORDS = 0.95  # of the last held-out loss; a smaller gain ends the walk over ridges
TELLING_WORDS = 0.3  # of y's variance; words that leave less are also tried without their pairs
WHOLE_WORD_ROWS = 10  # a rarer word also counts by its parts
PARTS_ROWS, PARTS_GAIN = 0.2, 0.1  # of the rows need rare words; of their variance, parts must tell
PARTS_PROBED = 600  # words
MARKED_WORDS = 12  # the commonest get a feature each, so that nodes can combine them

# Contributions
BASELINE_ROWS, BASELINE_SAMPLE = 32, 512  # made-up rows, with the quantiles of so many real ones
PATHS_A_GRID = 8  # the errors of hundreds of grids cancel
STAGES, STAGE_ROWS = (2, 4, 8, 16, 32), 8  # of a path through smooth nodes; so many rows choose
SETTLED_SHARES = 0.15  # a smaller change, at twice the stages, is lost beside the sample's error
