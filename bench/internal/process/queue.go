//go:build linux

package process

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// queue is controller-runtime's default one. It also counts passes, and can hold them back.
type queue struct {
	priorityqueue.PriorityQueue[reconcile.Request]
	gate sync.RWMutex
	// working is closed once the caches have synced and a worker has asked for work.
	working     chan struct{}
	noteWorking func()

	mu              sync.Mutex
	passEnded       *sync.Cond
	running, passes int
	// known has each parent that ever had a pass, and checked those since takePasses.
	known, checked sets.Set[reconcile.Request]
}

func newQueue() *queue {
	q := &queue{working: make(chan struct{}), known: sets.New[reconcile.Request](), checked: sets.New[reconcile.Request]()}
	q.noteWorking = sync.OnceFunc(func() { close(q.working) })
	q.passEnded = sync.NewCond(&q.mu)
	return q
}

func (q *queue) start(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request] {
	q.PriorityQueue = priorityqueue.New(name, func(o *priorityqueue.Opts[reconcile.Request]) { o.RateLimiter = limiter })
	return q
}

func (q *queue) GetWithPriority() (_ reconcile.Request, priority int, isShutDown bool) {
	q.noteWorking()
	request, priority, isShutDown := q.PriorityQueue.GetWithPriority()
	q.gate.RLock()
	defer q.gate.RUnlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running++
	return request, priority, isShutDown
}

func (q *queue) Done(request reconcile.Request) {
	q.PriorityQueue.Done(request)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	q.passes++
	q.known.Insert(request)
	q.checked.Insert(request)
	q.passEnded.Signal()
}

func (q *queue) resync() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for request := range q.known {
		q.Add(request)
	}
}

func (q *queue) awaitChecked(parents int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.checked) < parents {
		q.passEnded.Wait()
	}
}

// awaitRest returns once the queue has been found idle several times in a row, with no request in
// between. Events take a moment to arrive, so once is not enough.
func (q *queue) awaitRest(requestCount func() int) {
	const looks, interval = 5, 40 * time.Millisecond
	<-q.working
	for idle := 0; idle < looks; idle++ {
		before := requestCount()
		time.Sleep(interval)
		if !q.isIdle() || requestCount() != before {
			idle = -1
		}
	}
}

func (q *queue) isIdle() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.running == 0 && q.Len() == 0
}

func (q *queue) takePasses() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	passes := q.passes
	q.passes = 0
	clear(q.checked)
	return passes
}
