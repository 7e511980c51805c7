"""Chunk sizes and threads change nothing."""

import os
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st

from gpueval.backends.cpu import chunks
from tests.reference import assert_same_bits
from tests.strategies import ANY_DTYPE, cases, everything


@settings(max_examples=settings().max_examples * 2 // 3)
@given(cases(dtypes=ANY_DTYPE, most_rows=90), st.sampled_from([16, 50, 257]), st.sampled_from("13"))
def test_any_chunk_size_and_thread_count(case, chunk, threads):
    expected = everything(case)
    with (
        mock.patch.object(chunks, "CHUNK_VALUES", chunk),
        mock.patch.dict(os.environ, GPUEVAL_THREADS=threads),
    ):
        assert_same_bits(everything(case), expected)
