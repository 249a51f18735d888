package inventory

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	strictjson "sigs.k8s.io/json"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/intent"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/packed"
)

// DataKey is the key in the ConfigMap's data that holds the inventory.
const DataKey = "inventory"

// notesKey is the key that holds the Notes as JSON, if there are any. Unknown fields are ignored.
const notesKey = "notes"

// InData returns a ConfigMap's data with the inventory. Other keys stay, since a later release may need them.
func (inv *Inventory) InData(data map[string]any) (map[string]any, error) {
	text, err := inv.Encode()
	if err != nil {
		return nil, err
	}
	data = jsonval.With(jsonval.Without(data, notesKey), text, DataKey)
	notes, err := json.Marshal(inv.Notes)
	if string(notes) != "{}" {
		data[notesKey] = string(notes)
	}
	return data, err
}

// FromData reads the inventory in a ConfigMap's data.
func FromData(data map[string]any) (*Inventory, error) {
	inv, err := Decode(jsonval.String(data, DataKey))
	if notes := jsonval.String(data, notesKey); err == nil && notes != "" && json.Unmarshal([]byte(notes), &inv.Notes) != nil {
		return nil, errors.New("it is damaged: its notes are not a JSON object")
	}
	return inv, err
}

// Version 1 packs the JSON of a document.
var format = packed.Format{Version: "1", StoredBytes: limits.InventoryBytes, UnpackedBytes: limits.InventoryUnpackedBytes}

type document struct {
	Header
	// Members are sorted by their Key.
	Members []Entry `json:"members"`
}

// Encode returns the stored form of an inventory. It refuses one that is too large for Decode.
func (inv *Inventory) Encode() (string, error) {
	members := slices.AppendSeq(make([]Entry, 0, len(inv.Entries)), maps.Values(inv.Entries))
	slices.SortFunc(members, func(a, b Entry) int { return a.Compare(b.Key) })
	data, err := json.Marshal(document{Header: inv.Header, Members: members})
	if err != nil {
		return "", err
	}
	text, fits := format.Pack(data)
	if !fits {
		return "", fmt.Errorf("an inventory of %d current and former members would pass the limit of %d bytes stored or %d unpacked; split the set",
			len(members), format.StoredBytes, format.UnpackedBytes)
	}
	return text, nil
}

// Decode reads a stored inventory.
func Decode(text string) (*Inventory, error) {
	data, err := format.Unpack(text)
	if err != nil {
		return nil, err
	}
	var doc document
	// A field that we do not know might forbid a deletion.
	strictFaults, err := strictjson.UnmarshalStrict(data, &doc)
	if err != nil || len(strictFaults) > 0 || doc.ID == "" || doc.Members == nil {
		return nil, errors.New("it is damaged: it is not a list of members")
	}
	inv := &Inventory{Header: doc.Header, Entries: make(map[Key]Entry, len(doc.Members))}
	for i, e := range doc.Members {
		if _, isRepeated := inv.Entries[e.Key]; isRepeated || !e.isValid() {
			return nil, fmt.Errorf("it is damaged: its entry %d is invalid or repeated", i+1)
		}
		inv.Entries[e.Key] = e
	}
	for id := range inv.Adopted {
		if !idForm.MatchString(string(id)) {
			return nil, errors.New("it is damaged: it names an invalid set")
		}
	}
	for _, namespace := range inv.MovedFrom {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, errors.New("it is damaged: it names an invalid namespace")
		}
	}
	return inv, nil
}

// isValid reports whether the entry's names are safe to put into a URL, and its strategy is known.
func (e Entry) isValid() bool {
	hasValidNames := e.Kind != "" && e.Name != "" && len(rest.IsValidPathSegmentName(e.Name))+len(rest.IsValidPathSegmentName(e.Namespace)) == 0
	hasKnownStrategy := e.Strategy == "" || e.Strategy == annotations.Orphan || e.Strategy == annotations.Foreground
	// As an apiVersion, a version with a slash would pass for a group and a version.
	hasValidVersion := !strings.Contains(e.Version, "/") && intent.IsAPIVersion(e.In(e.Version).Kind.GroupVersion().String())
	return hasValidNames && hasKnownStrategy && hasValidVersion
}
