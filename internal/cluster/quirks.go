package cluster

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Quirk is a request that the server of some kind is known to refuse.
type Quirk int

const (
	// RefusesApply is a server that answers a server-side apply with 415.
	RefusesApply Quirk = iota
	// RefusesCreateWithVersion is a server that lets no apply create an object if it carries a
	// resourceVersion. Calico's and OpenShift's aggregated servers do that.
	RefusesCreateWithVersion
)

// quirkLifetime is how long a quirk is believed. The server may be upgraded meanwhile.
const quirkLifetime = 10 * time.Minute

type quirkOfKind struct {
	quirk Quirk
	kind  schema.GroupKind
}

// Note remembers a quirk of the server of a kind.
func (c *Cluster) Note(quirk Quirk, kind schema.GroupKind) {
	c.quirks.Store(quirkOfKind{quirk, kind}, time.Now())
}

// Has reports whether a quirk was noted lately.
func (c *Cluster) Has(quirk Quirk, kind schema.GroupKind) bool {
	seen, ok := c.quirks.Load(quirkOfKind{quirk, kind})
	return ok && time.Since(seen.(time.Time)) < quirkLifetime
}
