package reconcile_test

import (
	"fmt"
	"sync/atomic"
)

// manager is the field manager of the benchmarks.
const manager = "under-test"

// strategy is "ssa" or "merge".
type strategy string

var lastName atomic.Int64

func freshName() string { return fmt.Sprint("object-", lastName.Add(1)) }
