package main

import (
	"encoding/json"
	"fmt"
	"io"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

// line is what -o json prints for one object.
type line struct {
	reconcile.Ref
	Action   reconcile.Action     `json:"action,omitempty"`
	Strategy annotations.Strategy `json:"strategy,omitempty"`
	Reason   string               `json:"reason,omitempty"`
	Changes  []merge.Change       `json:"changes,omitempty"`
	Warnings []string             `json:"warnings,omitempty"`
	Error    string               `json:"error,omitempty"`
	// State and Message, which says why, are there only with --set.
	State   reconcile.State `json:"state,omitempty"`
	Message string          `json:"message,omitempty"`
}

type jsonReporter struct{ out io.Writer }

func (j jsonReporter) report(r reconcile.Result, failure error) error {
	return j.reportMember(reconcile.MemberResult{Result: r, Err: failure})
}

func (j jsonReporter) reportMember(r reconcile.MemberResult) error {
	l := line{
		Ref: r.Ref, Action: r.Action, Strategy: r.Strategy, Reason: r.Reason, Changes: r.Changes, Warnings: r.Warnings,
		State: r.State, Message: r.Message,
	}
	if r.Err != nil {
		l.Error, l.Message = r.Err.Error(), ""
	}
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(j.out, printableJSON(data))
	return err
}
