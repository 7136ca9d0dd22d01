"""Combinations of steps that the property test has found to matter, each at its smallest."""

from te_programs import tensor
from test_kernels import check_te, counting, stage


def test_a_double_buffer_inside_the_producer_of_another(npuc):
    script = """
  %A = schedule.stage "A"
  %B = schedule.stage "B"
  %C = schedule.stage "C"
  %i = schedule.loops %C
  %io, %ii = schedule.split %i [4]
  schedule.compute_at %B, %io
  %same, %j = schedule.loops %B
  schedule.compute_at %A, %j
  schedule.double_buffer %A
  schedule.double_buffer %B"""
    body = stage("A", "(%i < 10)", f"%x0[%i] : {tensor(10)}")
    body += stage("B", "(%i < 10)", f"%A[%i] : {tensor(10)}")
    body += stage("C", "(%i < 10)", f"%B[%i] : {tensor(10)}")
    check_te(npuc, [counting(10)], [counting(10)], body, "%C", script)


def test_a_padded_layout_can_be_copied_whole(npuc):
    script = """
  %A = schedule.stage "A"
  %B = schedule.stage "B"
  schedule.transform_layout %A affine_map<(i) -> (i floordiv 4, i mod 4)>
  schedule.cache_write %A "local"
  schedule.cache_read %B [0] "local"
"""
    body = stage("A", "(%i < 5)", f"%x0[%i] : {tensor(5)}")
    body += stage("B", "(%i < 5)", f"%A[%i] : {tensor(5)}")
    check_te(npuc, [counting(5)], [counting(5)], body, "%B", script)
