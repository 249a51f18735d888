package restart

import (
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/kinds"
	"github.com/kconverge/kconverge/internal/objpath"
)

// Check refuses a workload whose pods no stamp can restart. leftAlone are the paths that keep their live value.
func Check(kind schema.GroupKind, manifest map[string]any, leftAlone []objpath.Path) error {
	if jsonval.Get(manifest, append(templatePath(kind), "spec", "containers")...) == nil {
		return errors.New("it has no pod template; pass the option only for a workload, such as a Deployment")
	}
	if kinds.NeverUpdatesPods(kind) {
		return fmt.Errorf("a %s does not restart its pods when its template changes; use a Deployment", kind.Kind)
	}
	// With a stamp that cannot change no restart would come, and with such digests restarts would never end.
	for _, path := range leftAlone {
		for _, ours := range Paths(kind) {
			if len(path.Get(jsonval.With(nil, "", ours...))) > 0 {
				return fmt.Errorf("it has to write `%s`, which the path `%s` leaves alone; name the single fields that you mean instead",
					objpath.OfFields(ours...), path)
			}
		}
	}
	return nil
}
