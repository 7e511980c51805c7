"""The numbers that decide speed, never a result. Chosen for an H100 by analysis, not timing."""

THREADS = 512  # in a block; a multiple of 32, and at most the kernels' launch bound
RESIDENT_BLOCKS = 2  # on each multiprocessor, as registers and SHARED_BYTES allow
WAVES = 8  # of resident blocks at most: enough that a ragged last wave costs little

# Counting
SHARED_BYTES = 96 << 10  # for a block, leaving the L1 cache some room beside two of them
COPIED_WORDS = 8 << 10  # a small window is copied for each lane, up to this size in all
MATRIX_WORDS = 20 << 10  # a larger matrix keeps its margins in shared memory instead
VALUES_PER_WORD = 16  # a block should read this many values for each word that it must flush
BLOCK_VALUES = 1 << 16  # and at least this many, before there is a second wave
LAUNCH_SAMPLES = 1 << 30  # keeps the kernels' sample numbers within 32 bits
UPLOAD_BYTES = 32 << 20  # of host data on the device at once
PLANS = 64  # launch plans that a counter remembers

# Exact areas
GROUP_CELLS = 1 << 27  # scores ranked together; each needs 8 to 50 bytes
LARGE_SORT = 1 << 21  # a sort of this many words fills the GPU, so narrow words beat fewer sorts
OWN_KEY_SAMPLES = 1 << 18  # 16-bit rankings this long repay a table with a cell for each key
RARE_SHARE = 16  # positives are rare at one in this many,
RARE_POSITIVES = 1 << 15  # up to this many in a ranking
WARP_STEPS = 512  # steps of a ranking that one warp sums
RANKING_WARPS = 8192

# Resampling
PIECE_UNITS = 1 << 14  # multiplicities that a block holds in shared memory
SEGMENT_ENTRIES = 32  # entries of an incidence that one thread adds up
BATCH_BYTES = 1 << 30  # of multiplicities and tables on the device
HOST_BATCH_BYTES = 64 << 20  # of results on the host
