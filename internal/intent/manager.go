package intent

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/kconverge/kconverge/internal/fields"
)

// ManagerFor returns the field manager that a call writes as.
func (c *Config) ManagerFor(purpose Purpose, opts Options) (string, error) {
	isPartial := purpose.Writer() == ApplyFields
	if opts.Manager == nil && !isPartial {
		return c.Manager, nil
	}
	manager, source := c.Manager, "Options.FieldManager"
	if opts.Manager != nil {
		manager, source = *opts.Manager, "WithFieldManager"
	}
	if isPartial && !isBlank(manager) {
		manager, source = manager+fields.PartialSuffix, source+" with "+fields.PartialSuffix
	}
	return manager, CheckManager(source, manager)
}

// CheckManager refuses a field manager that the server would. source says where it came from.
// See ValidateFieldManager in https://github.com/kubernetes/apimachinery/blob/v0.34.3/pkg/apis/meta/v1/validation/validation.go
func CheckManager(source, manager string) error {
	if isBlank(manager) {
		return fmt.Errorf("%s is empty; set it to the controller's name", source)
	}
	if faults := validation.ValidateFieldManager(manager, field.NewPath(source)); len(faults) > 0 {
		return fmt.Errorf("%w; use a short, printable name", faults[0])
	}
	return nil
}

// Adoptions returns the managers to adopt whole, and those of whose hand-written patches to adopt only the stated fields.
// For ApplyFields and ReleaseFields an earlier name stands for that name with the suffix. What Apply
// wrote under the name itself is the rest of the object, which these calls would prune.
func (in *Intent) Adoptions() (whole, patches []string) {
	if in.Purpose.Writer() != ApplyFields {
		return in.Adopt, nil
	}
	for _, name := range in.Adopt {
		if strings.HasSuffix(name, fields.PartialSuffix) {
			whole = append(whole, name)
		} else {
			whole, patches = append(whole, name+fields.PartialSuffix), append(patches, name)
		}
	}
	return whole, patches
}
