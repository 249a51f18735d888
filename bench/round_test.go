package bench

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"time"
)

// suite is one benchmark of single calls.
type suite struct {
	contenders  []*contender
	phases      []*phase
	comparisons []comparison
	// appsPerBatch is how many apps a contender converges before the next takes its turn.
	appsPerBatch int
}

var singleObjects = suite{
	contenders: []*contender{underSSA, withObject, underMerge, underReplace, bareSSA, jsonSSA, flux, cachedFlux, handTuned},
	phases:     []*phase{create, noOp, afterStatus, change, afterRestart},
	comparisons: []comparison{
		{noOp, underSSA, handTuned},
		{afterStatus, underSSA, handTuned},
		{afterRestart, underSSA, handTuned},
		{noOp, withObject, handTuned},
		{noOp, underSSA, cachedFlux},
		{change, underSSA, bareSSA},
	},
	// This is small enough to spread the server's drift over all contenders, and large enough that a
	// call of microseconds is not timed just after the process slept on another's request.
	appsPerBatch: 10,
}

// phase is one pass over all objects.
type phase struct {
	name     string
	revision int32
	writes   bool
	// setUp may be nil.
	setUp func(*lane)
}

var (
	create       = &phase{name: "create", writes: true}
	noOp         = &phase{name: "no-op"}
	afterStatus  = &phase{name: "no-op after a status write", setUp: func(l *lane) { l.writeStatus(l.live) }}
	afterRestart = &phase{name: "no-op after a restart", revision: 1, setUp: (*lane).restart}
	change       = &phase{name: "one-field change", revision: 1, writes: true}
)

type cell struct {
	contender *contender
	phase     *phase
}

type cost struct {
	objects  int
	time     time.Duration
	requests int64
}

func (c cost) milliseconds() float64      { return c.time.Seconds() * 1000 / float64(c.objects) }
func (c cost) requestsPerObject() float64 { return float64(c.requests) / float64(c.objects) }

type round map[cell]*cost

func (s suite) runRound(c *cluster, appCount int) round {
	var lanes []*lane
	for _, who := range s.contenders {
		l := newLane(c, who)
		l.refresh()
		lanes = append(lanes, l)
	}
	r, apps := round{}, rand.Perm(appCount)
	for _, p := range s.phases {
		r.runPhase(p, lanes, apps, s.appsPerBatch)
	}
	for _, l := range lanes {
		c.empty(l.namespace)
	}
	return r
}

func (r round) runPhase(p *phase, lanes []*lane, apps []int, appsPerBatch int) {
	for _, l := range lanes {
		r[cell{l.contender, p}] = &cost{}
		if p.setUp != nil {
			p.setUp(l)
			l.refresh()
		}
	}
	// No contender should pay for the garbage of setting up and verifying.
	runtime.GC()
	for batch := range slices.Chunk(apps, appsPerBatch) {
		for _, i := range rand.Perm(len(lanes)) {
			lanes[i].time(batch, p, r[cell{lanes[i].contender, p}])
		}
	}
	for _, l := range lanes {
		l.verify(apps, p)
	}
}
