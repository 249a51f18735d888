package observe

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

const (
	// firstWait lets an informer that has just started sync, which spares a restart its reads.
	firstWait = 2 * time.Second
	// laterWait holds for stallLifetime after a read has timed out. An informer that has synced answers at once.
	laterWait     = 10 * time.Millisecond
	stallLifetime = time.Minute
)

// patience bounds the reads of one kind from the cache. controller-runtime's cache blocks until the
// kind's informer has synced, and that never happens if the role may not list the kind.
type patience struct {
	lastTimeout atomic.Pointer[time.Time]
}

func (p *patience) bound(ctx context.Context, read func(context.Context) error) error {
	wait := firstWait
	if last := p.lastTimeout.Load(); last != nil && time.Since(*last) < stallLifetime {
		wait = laterWait
	}
	bounded, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	err := read(bounded)
	if err != nil && ctx.Err() == nil && errors.Is(bounded.Err(), context.DeadlineExceeded) {
		now := time.Now()
		p.lastTimeout.Store(&now)
	}
	return err
}
