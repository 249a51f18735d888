package e2e

import (
	"time"

	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/reconcile"
)

// MustApplySet makes one call, which must not fail.
func (a *Applier) MustApplySet(set reconcile.Set, opts ...reconcile.Option) reconcile.SetResult {
	a.T.Helper()
	result, err := a.ApplySet(a.T.Context(), set, opts...)
	require.NoError(a.T, err)
	return result
}

// MustDeleteSet makes one call, which must not fail.
func (a *Applier) MustDeleteSet(set reconcile.Set, opts ...reconcile.Option) reconcile.SetResult {
	a.T.Helper()
	result, err := a.DeleteSet(a.T.Context(), set, opts...)
	require.NoError(a.T, err)
	return result
}

// FinishSet makes one call, which must leave nothing to do.
func (a *Applier) FinishSet(set reconcile.Set, opts ...reconcile.Option) reconcile.SetResult {
	a.T.Helper()
	result := a.MustApplySet(set, opts...)
	require.True(a.T, result.Done, result.Message)
	return result
}

// UntilSetIsDone repeats a call that waits for the server or its controllers.
func UntilSetIsDone(t Tester, call func() reconcile.SetResult) reconcile.SetResult {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(5 * Tick) {
		result := call()
		if result.Done {
			return result
		}
		require.True(t, time.Now().Before(deadline), result.Message)
	}
}

// SettleSet calls ApplySet until it is done.
func (a *Applier) SettleSet(set reconcile.Set, opts ...reconcile.Option) {
	a.T.Helper()
	UntilSetIsDone(a.T, func() reconcile.SetResult { return a.MustApplySet(set, opts...) })
}

// RefusedSet is the outcome of a call that failed.
type RefusedSet struct {
	reconcile.SetResult
	Err error
}

// RefusesSet requires an error that holds the words.
func (a *Applier) RefusesSet(set reconcile.Set, words []string, opts ...reconcile.Option) RefusedSet {
	a.T.Helper()
	result, err := a.ApplySet(a.T.Context(), set, opts...)
	require.Error(a.T, err)
	for _, word := range words {
		require.ErrorContains(a.T, err, word)
	}
	require.False(a.T, result.Done)
	require.Equal(a.T, "Failed", result.Condition("Ready").Reason)
	return RefusedSet{result, err}
}

// RetryUntilDone repeats a call as a controller does, also after an error that is not terminal.
func RetryUntilDone(t Tester, call func() (reconcile.SetResult, error)) {
	t.Helper()
	UntilSetIsDone(t, func() reconcile.SetResult {
		result, err := call()
		require.False(t, reconcile.IsTerminal(err), "%v", err)
		return result
	})
}

// RetrySet calls ApplySet until it is done, through errors that are not terminal.
func (a *Applier) RetrySet(set reconcile.Set, opts ...reconcile.Option) {
	a.T.Helper()
	RetryUntilDone(a.T, func() (reconcile.SetResult, error) { return a.ApplySet(a.T.Context(), set, opts...) })
}

// RetryDeleteSet is like RetrySet, for DeleteSet.
func (a *Applier) RetryDeleteSet(set reconcile.Set, opts ...reconcile.Option) {
	a.T.Helper()
	RetryUntilDone(a.T, func() (reconcile.SetResult, error) { return a.DeleteSet(a.T.Context(), set, opts...) })
}
