package memory

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/kconverge/kconverge/internal/jsonval"
)

func key(i int) uint64 { return jsonval.Hash(int64(i)) }

func (m *Table[V]) size() (n int) {
	for i := range m.shards {
		n += len(m.shards[i].entries)
	}
	return n
}

func TestEntriesExpire(t *testing.T) {
	var m Table[int]
	m.Put(key(1), 0, 7)
	e, ok := m.Get(key(1), Lifetime-1)
	assert.True(t, ok)
	assert.Equal(t, 7, e)
	_, ok = m.Get(key(1), 2*Lifetime)
	assert.False(t, ok)
}

func TestAHundredThousandObjectsAllStay(t *testing.T) {
	var m Table[int]
	for i := range 100_000 {
		m.Put(key(i), 0, i)
	}
	assert.Equal(t, 100_000, m.size())
}

func TestTheOldestMakeRoom(t *testing.T) {
	var m Table[int]
	const total = 2 * Capacity
	for i := range total {
		m.Put(key(i), time.Duration(i), i)
	}
	assert.Equal(t, Capacity, m.size())
	for i := total - 1000; i < total; i++ {
		_, ok := m.Get(key(i), total)
		assert.True(t, ok)
	}
}

func TestExpiredEntriesDoNotPileUp(t *testing.T) {
	var m Table[int]
	for i := range 100_000 {
		m.Put(key(i), time.Duration(i/10_000)*2*Lifetime, i)
	}
	assert.Less(t, m.size(), 20_000)
}

func TestOnlyAnUpdateExtendsALife(t *testing.T) {
	var m Table[int]
	increment := func(n int) int { return n + 1 }
	m.Put(key(1), 0, 1)
	m.Put(key(2), 0, 1)
	m.Amend(key(1), increment)
	m.Update(key(2), Lifetime-1, increment)

	amended, _ := m.Get(key(1), 0)
	assert.Equal(t, 2, amended)
	_, ok := m.Get(key(1), lifetime(key(1)))
	assert.False(t, ok)
	updated, _ := m.Get(key(2), lifetime(key(2)))
	assert.Equal(t, 2, updated)

	m.Update(key(1), 2*Lifetime, increment)
	afresh, _ := m.Get(key(1), 2*Lifetime)
	assert.Equal(t, 1, afresh, "an expired value is not built on")
}
