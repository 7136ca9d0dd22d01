// RUN: npu-opt %s --split-input-file --verify-diagnostics

schedule.script @f {
  // expected-error @below {{needs at least one value}}
  %n = schedule.sample "n" []
}

// -----

schedule.script @f {
  // expected-error @below {{needs a name}}
  %n = schedule.sample "" [1]
}

// -----

schedule.script @f {
  %y = schedule.stage "y"
  %i = schedule.loops %y
  // expected-error @below {{needs one default for each result, but has 1 for 2}}
  %a, %b = schedule.sample_tile %i "i" [4]
}

// -----

schedule.script @f {
  %y = schedule.stage "y"
  %i = schedule.loops %y
  // expected-error @below {{needs one limit in 'most' for each result}}
  %a = schedule.sample_tile %i "i" [4] {most = [8, 8]}
}

// -----

schedule.script @f {
  %y = schedule.stage "y"
  %i = schedule.loops %y
  // expected-error @below {{each default must be positive, and within its limit}}
  %a = schedule.sample_tile %i "i" [4] {most = [2]}
}

// -----

schedule.script @f {
  // expected-error @below {{needs at least one 'schedule.case'}}
  schedule.choose "c" {
  }
}

// -----

schedule.script @f {
  %y = schedule.stage "y"
  %i = schedule.loops %y
  schedule.choose "c" {
    // expected-error @below {{must be inside a 'schedule.case'}}
    schedule.unroll %i
  }
}

// -----

schedule.script @f {
  %l = schedule.choose "c" {
    // expected-error @below {{yields 0 loops, but its 'schedule.choose' has 1 results}}
    schedule.case {
    }
  }
}

// -----

schedule.script @f {
  %y = schedule.stage "y"
  %i = schedule.loops %y
  %l = schedule.choose "c" {
    schedule.case {
      // expected-error @below {{must end its case}}
      schedule.yield %i
      schedule.unroll %i
    }
  }
}
