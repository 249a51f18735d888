package carry

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/kconverge/kconverge/internal/engine"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/packed"
)

// Values is version 1 of the stored format, which every later release must read.
type Values struct {
	// Manager and Owner say whose recreate it is. Owner is the uid of the object's owner, or else of
	// its set's parent, and may be empty.
	Manager string    `json:"manager"`
	Owner   types.UID `json:"owner,omitempty"`
	// Set is the id of the object's set, if it has one.
	Set string `json:"set,omitempty"`
	// Object is the old object, cut down to the fields to carry over and to who owns them.
	Object map[string]any `json:"object"`

	// storeOwners refer to the owners of the new object, so that the garbage collector deletes the store with them.
	storeOwners []any
}

var format = packed.Format{Version: "1", StoredBytes: limits.SafeToStoreBytes, UnpackedBytes: limits.ObjectBytes}

// ErrTooLarge is for Values that no ConfigMap or Secret can hold.
var ErrTooLarge = errors.New("the values are too large")

// Of returns the Values that an intent stores of the input's live object.
func Of(in *intent.Intent, input engine.Input) Values {
	values := Values{Manager: in.Manager, Owner: OwnerOf(in), Object: engine.Carried(input)}
	if in.Member != nil {
		values.Set = in.Member.SetID
	}
	refs, _ := jsonval.Get(input.Desired, "metadata", "ownerReferences").([]any)
	for _, item := range refs {
		// These name no controller, so the store wakes no reconciler and holds up no deletion.
		ref := intent.Reference(item)
		values.storeOwners = append(values.storeOwners, map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind, "name": ref.Name, "uid": string(ref.UID)})
	}
	return values
}

// OwnerOf returns what stands in [Values.Owner] for an intent.
func OwnerOf(in *intent.Intent) types.UID {
	switch {
	case in.Owner != nil:
		return in.Owner.UID
	case in.Member != nil && in.Member.Parent != nil:
		return in.Member.Parent.UID
	default:
		return ""
	}
}

// AreFor reports whether an intent creates the old object's successor, and not another of its name.
func (v Values) AreFor(in *intent.Intent) bool {
	isSameManager := v.Manager == in.Manager || slices.Contains(in.Adopt, v.Manager)
	return isSameManager && (v.Owner == "" || v.Owner == OwnerOf(in))
}

// equal leaves out managedFields, which change for reasons that are not worth a write.
func (v Values) equal(other Values) bool {
	content := func(v Values) map[string]any { return jsonval.With(v.Object, nil, "metadata", "managedFields") }
	return v.Manager == other.Manager && v.Owner == other.Owner && v.Set == other.Set && jsonval.Equal(content(v), content(other))
}

func (v Values) encode() (string, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return "", err
	}
	text, fits := format.Pack(data)
	if !fits {
		return "", fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, format.StoredBytes)
	}
	return text, nil
}

func decode(text string) (Values, error) {
	data, err := format.Unpack(text)
	if err != nil {
		return Values{}, err
	}
	var v Values
	// The decoder's error may quote a Secret's value.
	if utiljson.Unmarshal(data, &v) != nil || v.Object == nil {
		return Values{}, errors.New("it is damaged: it holds no object")
	}
	return v, nil
}
