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
