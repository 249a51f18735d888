package sets

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

func TestSetWaitsForThePhaseOfACustomResource(t *testing.T) {
	onSetSites(t, func(t *testing.T, s *setSite, a *e2e.Applier) {
		crd := s.newCRD("status: {type: object, properties: {phase: {type: string}}}").installed()
		former, widget := s.configMap(), crd.instance()
		later := e2e.Annotated(s.configMap(), "readiness-group", "1")
		a.FinishSet(s.set(former))

		for _, step := range []struct {
			phase   string
			state   reconcile.State
			message string
		}{
			{"", reconcile.StateWaiting, "no status yet"},
			{"Pending", reconcile.StateWaiting, "status.phase is Pending"},
			{"Failed", reconcile.StateFailed, "status.phase is Failed"},
		} {
			if step.phase != "" {
				s.Patch(widget, "controller", "status: {phase: "+step.phase+"}", "status")
			}
			result := a.MustApplySet(s.set(widget, later))
			require.Equal(t, step.state, result.Members[0].State)
			require.Contains(t, result.Message, step.message)
			require.Contains(t, result.Message, "directive readiness")
			require.Equal(t, result.Message, a.MustApplySet(s.set(widget, later)).Message)
			s.requireAbsent(later)
			s.requireMarked(former)
		}

		s.Patch(widget, "controller", "status: {phase: Running}", "status")
		a.FinishSet(s.set(widget, later))
		s.requireMarked(later)
		s.requireDeleted(former)
	})
}
