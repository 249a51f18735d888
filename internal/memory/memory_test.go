package memory

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/jsonval"
)

func key(i int) uint64 { return jsonval.Hash(int64(i)) }

func (m *Memory) size() (n int) {
	for i := range m.shards {
		n += len(m.shards[i].entries)
	}
	return n
}

func TestEntriesExpire(t *testing.T) {
	var m Memory
	m.put(key(1), Entry{Input: 7}, 0)
	e, ok := m.get(key(1), Lifetime-1)
	assert.True(t, ok)
	assert.EqualValues(t, 7, e.Input)
	_, ok = m.get(key(1), 2*Lifetime)
	assert.False(t, ok)
}

func TestAHundredThousandObjectsAllStay(t *testing.T) {
	var m Memory
	for i := range 100_000 {
		m.put(key(i), Entry{}, 0)
	}
	assert.Equal(t, 100_000, m.size())
}

func TestTheOldestMakeRoom(t *testing.T) {
	var m Memory
	const total = 2 * Capacity
	for i := range total {
		m.put(key(i), Entry{}, time.Duration(i))
	}
	assert.Equal(t, Capacity, m.size())
	for i := total - 1000; i < total; i++ {
		_, ok := m.get(key(i), total)
		assert.True(t, ok)
	}
}

func TestExpiredEntriesDoNotPileUp(t *testing.T) {
	var m Memory
	for i := range 100_000 {
		m.put(key(i), Entry{}, time.Duration(i/10_000)*2*Lifetime)
	}
	assert.Less(t, m.size(), 20_000)
}

func BenchmarkBytesPerObject(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	for name, objects := range map[string]int{"1000": 1000, "100000": 100_000, "overfull": 4 * Capacity} {
		b.Run(name, func(b *testing.B) {
			for range b.N {
				before, m := heap(), &Memory{}
				for i := range objects {
					m.Put(key(i), Entry{})
				}
				b.ReportMetric((heap()-before)/float64(m.size()), "B/object")
			}
		})
	}
}
