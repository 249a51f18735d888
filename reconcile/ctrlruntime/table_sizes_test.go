package ctrlruntime

import (
	"reflect"
	"strings"

	"github.com/kconverge/kconverge/internal/bridge"
	"github.com/kconverge/kconverge/reconcile"
)

// TableSizes has the length of each table of an Applier and its watcher that grows with the parents.
type TableSizes struct{ Parents, Inventories, InformerUsers, Objects, Siblings, Remembered int }

func TableSizesOf(applier *reconcile.Applier) (sizes TableSizes) {
	w := bridge.SetsOf(applier).Watcher.(*watcher)
	w.informers.mu.Lock()
	defer w.informers.mu.Unlock()
	for _, i := range w.informers.byScope {
		sizes.InformerUsers += len(i.users)
		sizes.Objects += len(i.ListKeys())
		i.stream.siblings.mu.Lock()
		sizes.Siblings += len(i.stream.siblings.recent)
		i.stream.siblings.mu.Unlock()
	}
	w.parents.mu.Lock()
	defer w.parents.mu.Unlock()
	sizes.Parents, sizes.Inventories = len(w.parents.byName), len(w.parents.byInventory)
	sizes.Remembered = remembered(reflect.ValueOf(w.sets), map[uintptr]bool{})
	return sizes
}

// remembered counts the entries of each memory.Table that a value leads to, so that a new table counts too.
func remembered(v reflect.Value, seen map[uintptr]bool) (entries int) {
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil() && !seen[v.Pointer()]:
		seen[v.Pointer()] = true
		return remembered(v.Elem(), seen)
	case v.Kind() != reflect.Struct || !strings.Contains(v.Type().PkgPath(), "kconverge/internal/"):
	case strings.HasPrefix(v.Type().Name(), "Table["):
		return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Interface().(interface{ Len() int }).Len()
	default:
		for i := range v.NumField() {
			entries += remembered(v.Field(i), seen)
		}
	}
	return entries
}
