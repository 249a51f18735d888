package ctrlruntime

import (
	"errors"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/kconverge/kconverge/internal/converge"
	"github.com/kconverge/kconverge/reconcile"
)

// Result returns what your Reconcile method should return. Pass it the errors of your calls, joined,
// and the RequeueAfter of each:
//
//	return ctrlruntime.Result(errors.Join(err, statusErr), result.RequeueAfter, status.RequeueAfter)
//
// The first rule that matches decides what controller-runtime does:
//
//  1. If every one of the errors is terminal, by [reconcile.IsTerminal] or as a TerminalError, and no
//     delay is above zero, it logs the error and does not retry.
//  2. After any other error, it retries with back-off. So a status that was skipped as stale is
//     written later, even if it reports a terminal error.
//  3. If a delay is above zero, it calls Reconcile again after the shortest such delay.
//  4. Otherwise it waits for the next event.
func Result(err error, requeueAfter ...time.Duration) (ctrl.Result, error) {
	var result ctrl.Result
	for _, delay := range requeueAfter {
		result.RequeueAfter = converge.Sooner(result.RequeueAfter, max(delay, 0))
	}
	// controller-runtime ignores a delay beside an error, and logs a complaint about it.
	switch {
	case err == nil:
		return result, nil
	case result.RequeueAfter == 0 && reconcile.IsTerminal(err):
		return ctrl.Result{}, ctrl.TerminalError(err)
	case !errors.Is(err, anyTerminalError), result.RequeueAfter == 0 && isWhollyTerminal(err):
		return ctrl.Result{}, err
	default:
		return ctrl.Result{}, retriedError{err}
	}
}

// anyTerminalError is the target with which controller-runtime looks for a TerminalError.
var anyTerminalError = ctrl.TerminalError(nil)

// isWhollyTerminal is [reconcile.IsTerminal] for an error that may also hold a TerminalError.
func isWhollyTerminal(err error) bool {
	if matcher, ok := err.(interface{ Is(error) bool }); reconcile.IsTerminal(err) || (ok && matcher.Is(anyTerminalError)) {
		return true
	}
	switch err := err.(type) { //nolint:errorlint // This is the unwrapping.
	case interface{ Unwrap() error }:
		return isWhollyTerminal(err.Unwrap())
	case interface{ Unwrap() []error }:
		return !slices.ContainsFunc(err.Unwrap(), func(one error) bool { return !isWhollyTerminal(one) })
	default:
		return false
	}
}

// retriedError hides a TerminalError, since controller-runtime does not retry an error that has one
// anywhere inside. errors.Is and errors.As find all else.
// See reconcileHandler in https://github.com/kubernetes-sigs/controller-runtime/blob/v0.22.5/pkg/internal/controller/controller.go
type retriedError struct{ error }

func (e retriedError) Is(target error) bool {
	return !errors.Is(target, anyTerminalError) && errors.Is(e.error, target)
}

func (e retriedError) As(target any) bool { return errors.As(e.error, target) }
