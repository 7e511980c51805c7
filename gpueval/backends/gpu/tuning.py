"""The numbers that decide speed, never a result. Chosen for an H100 by analysis, not timing."""

THREADS = 512  # in a block; a multiple of 32, and at most the kernels' launch bound
RESIDENT_BLOCKS = 2  # on each multiprocessor at most, as the kernels' registers allow
WAVES = 8  # of resident blocks at most: enough that a ragged last wave costs little
FULL_WAVES = 0.85  # the share of its waves' places that a long launch should fill

# Counting: shared memory
SHARED_BYTES = 96 << 10  # for a block, leaving the L1 cache some room beside two of them
LONE_SHARED_BYTES = 227 << 10  # for a block that has a multiprocessor to itself
COPIED_WORDS = 8 << 10  # a small table is copied for each lane, up to this size in all
HALVED_ROWS = 60_000  # a block with 16-bit counters reads no more, rounded up to whole warps
VALUES_PER_WORD = 16  # a block should read this many values for each word that it must flush

# Counting: who reads what
BLOCK_BYTES = 32 << 10  # an input gets a block for so many bytes, until the GPU is full
BLOCK_VALUES = 1 << 16  # and a block reads so many values before there is a second wave
LANE_RUNS = 4  # a lane should load this many runs of a row, to spread the row's fixed cost
BUSY_LANE_RUNS = 16  # and this many, where rows alone fill the GPU
SPAN_LOADS = 16  # by each lane of a team, to repay the atomics that join a row's spans
SPAN_COLUMNS = 256  # likewise where samples are adjacent, and a thread joins several rows
FEW_SAMPLES = 64  # fewer adjacent samples are read as rows, so that a team shares the atomics
TILE_ROWS = 256  # wide data is cut into tiles until a block has this many rows
TILE_COLUMNS = 128  # but into none narrower than this
ADJACENT_TILE_COLUMNS = 32  # or than this where samples are adjacent, and threads are scarcer
CASE_SAMPLES = 1 << 10  # a case of so many samples is worth blocks of its own
SLICED_TILE_COLUMNS = 4  # if the slices of fewer columns fit a block, tiles ignore what fits
RECORDS = 1 << 17  # rows, over all models, that one launch may read in parts
RECORD_LAUNCHES = 4  # adjacent samples fill the GPU unsplit once they would take more launches

# Counting: the host's side
LAUNCH_SAMPLES = 1 << 30  # keeps the kernels' sample numbers within 32 bits
UPLOAD_BYTES = 32 << 20  # of host data on the device at once
PINNED_BYTES = 8 << 20  # larger results come back without a pinned buffer
PLANS = 64  # layouts of a batch that a counter remembers
SLICE_BITS = 3  # a number of slices is rounded up to so many leading bits, and shares their plans
IDLE_PLANS = 16  # kinds of one-shot count that stay planned

# Ids
SAMPLED_IDS = 1 << 12  # about so many are sorted first, and then only those not among them

# Exact areas
GROUP_CELLS = 1 << 27  # scores ranked together; each needs 8 to 50 bytes
JOINED_SCORES = 1 << 24  # models in separate arrays are copied into one, up to so many in all
LARGE_SORT = 1 << 21  # a sort of this many words fills the GPU, so narrow words beat fewer sorts
OWN_KEY_SAMPLES = 1 << 18  # 16-bit rankings this long repay a table with a cell for each key
RARE_SHARE = 16  # positives are rare at one in this many,
RARE_POSITIVES = 1 << 15  # up to this many in a ranking
WARP_STEPS = 512  # steps of a ranking that one warp sums
RANKING_WARPS = 8192

# Resampling
PIECE_UNITS = 1 << 14  # multiplicities that a block holds in shared memory
SEGMENT_SCORES = 256  # of a ranking, at least, that one warp walks
PAIRED_CELLS = 1 << 30  # that one sort of a model's pairs of classes may take
SEGMENT_ENTRIES = 32  # entries of an incidence that one thread adds up
LISTED_ENTRIES = 1 << 24  # of an incidence that are sorted together, unless one model has more
BATCH_BYTES = 1 << 30  # of multiplicities and tables on the device
HOST_BATCH_BYTES = 64 << 20  # of results on the host
