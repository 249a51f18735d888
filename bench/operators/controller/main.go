//go:build linux

// Controller is the operator on kconverge, with no option but its field manager.
package main

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/kconverge/kconverge/bench/internal/process"
	"github.com/kconverge/kconverge/bench/internal/shop"
	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

func main() {
	process.Main(ctrl.Options{}, ctrlruntime.Controller[*shop.Shop]{
		Options: reconcile.Options{FieldManager: shop.FieldManager},
		Desired: func(_ context.Context, parent *shop.Shop, members *ctrlruntime.Members) error {
			for _, member := range parent.Members() {
				members.Add(member)
			}
			return nil
		},
	}.Complete)
}
