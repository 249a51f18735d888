package sets

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// underIgnoredAnnotations runs a test with one annotation ignored, and with all of them.
func underIgnoredAnnotations(t *testing.T, test func(*testing.T, *setSite, *e2e.Applier, reconcile.Option)) {
	for _, how := range []e2e.Strategy{"ssa", "merge"} {
		for _, path := range []string{"metadata.annotations.note", "metadata.annotations"} {
			t.Run(string(how)+"/"+path, func(t *testing.T) {
				c := e2e.OnFake(t)
				test(t, newSetSite(c), c.Applier(how.Options(reconcile.Options{})), reconcile.WithIgnore(path))
			})
		}
	}
}

const annotatedConfig = "{metadata: {annotations: {note: x}}, data: {key: value}}"

func TestSetMarksMemberWhoseAnnotationsAreIgnored(t *testing.T) {
	underIgnoredAnnotations(t, func(t *testing.T, s *setSite, a *e2e.Applier, ignore reconcile.Option) {
		kept, config := s.configMap(), s.Manifest("ConfigMap", annotatedConfig)
		a.Must(reconcile.Created, config, s.owned(), ignore)
		a.FinishSet(s.set(kept, config), s.owned(), ignore)
		assert.Contains(t, s.Get(config).GetAnnotations(), setMarker)
		a.FinishSet(s.set(kept), s.owned())
		s.requireAbsent(config)
	})
}

func TestSetTakesOverMemberWhoseAnnotationsAreIgnored(t *testing.T) {
	underIgnoredAnnotations(t, func(t *testing.T, s *setSite, a *e2e.Applier, ignore reconcile.Option) {
		kept, config := s.configMap(), s.Manifest("ConfigMap", annotatedConfig)
		a.FinishSet(s.set(kept, config), s.owned(), ignore)
		successor := setWith(reconcile.Set{Parent: s.parent, Name: "successor"}, config)
		a.FinishSet(successor, s.owned(), ignore, reconcile.WithTakeOver(s.set()))
		a.FinishSet(s.set(kept), s.owned())
		require.NotNil(t, s.Get(config), "the former set has deleted it")
	})
}
