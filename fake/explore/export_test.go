package explore

import (
	"context"
	"time"
)

// RunWithin is Run with lower limits.
func RunWithin(ctx context.Context, s Scenario, call time.Duration, runs int) (Report, error) {
	return runWithin(ctx, s, limits{call: call, runs: runs})
}
