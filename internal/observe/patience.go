package observe

import (
	"cmp"
	"context"
	"errors"
	"sync"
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
// See Informers.Get in https://github.com/kubernetes-sigs/controller-runtime/blob/v0.22.5/pkg/cache/internal/informers.go
type patience struct {
	lastTimeout atomic.Pointer[time.Time]
}

func (p *patience) bound(ctx context.Context, read func(context.Context) error) error {
	wait := firstWait
	if last := p.lastTimeout.Load(); last != nil && time.Since(*last) < stallLifetime {
		wait = laterWait
	}
	bounded := &lazyTimeout{Context: ctx, wait: wait}
	defer bounded.stop()
	err := read(bounded)
	if err != nil && ctx.Err() == nil && errors.Is(bounded.Err(), context.DeadlineExceeded) {
		now := time.Now()
		p.lastTimeout.Store(&now)
	}
	return err
}

// lazyTimeout is a context whose time starts when someone first waits on it. A cache that has synced
// never does, and a timer for each read would take a tenth of a call at rest.
type lazyTimeout struct {
	context.Context
	wait time.Duration

	mu     sync.Mutex
	timed  context.Context
	cancel context.CancelFunc
}

func (l *lazyTimeout) Done() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timed == nil {
		l.timed, l.cancel = context.WithTimeout(l.Context, l.wait)
	}
	return l.timed.Done()
}

func (l *lazyTimeout) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.timed, l.Context).Err()
}

func (l *lazyTimeout) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancel != nil {
		l.cancel()
	}
}
