package fields

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/packed"
)

// RecordPrefix is the prefix of every record's annotation.
const RecordPrefix = "kconverge"

// MarkerKey is the annotation that ties an object to its set.
const MarkerKey = RecordPrefix + "/set"

// LabelKey is the label by which a controller's informers select its members and inventories. It goes
// with the marker, and says nothing of whose an object is.
const LabelKey = RecordPrefix + "/manager"

// RecreateKey is the annotation of an object for which a recreate may have values stored.
const RecreateKey = RecordPrefix + "/recreating"

// ErrRecordTooLarge is wrapped by the error for a record that cannot be stored.
var ErrRecordTooLarge = errors.New("the record of its fields would exceed the limit")

// Version 1 of the record packs the set as the FieldsV1 JSON of managedFields. Every later release
// must read it.
var recordFormat = packed.Format{Version: "1", StoredBytes: limits.AnnotationBytes, UnpackedBytes: limits.RecordBytes}

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)
	recordKey = regexp.MustCompile(`^` + RecordPrefix + `/.+-[0-9a-f]{12}$`)
)

// RecordKey returns the annotation that holds a manager's record. An annotation's name allows fewer
// characters than a manager's, so two managers can get the same one. The hash keeps them apart.
func RecordKey(manager string) string {
	name := strings.TrimLeft(notInName.ReplaceAllString(manager, "-"), "._-")
	if name == "" {
		name = "manager"
	}
	sum := sha256.Sum256([]byte(manager))
	return RecordPrefix + "/" + name[:min(len(name), 50)] + "-" + hex.EncodeToString(sum[:6])
}

// IsRecordKey reports whether an annotation is some manager's record.
func IsRecordKey(key string) bool {
	return strings.HasPrefix(key, RecordPrefix) && recordKey.MatchString(key)
}

// EncodeRecord returns the stored form of a set. It refuses a set that is too large for DecodeRecord.
func EncodeRecord(set *fieldpath.Set) (string, error) {
	text, err := set.ToJSON()
	if err != nil {
		return "", err
	}
	record, fits := recordFormat.Pack(text)
	if !fits {
		return "", fmt.Errorf("%w of %d bytes stored or %d unpacked",
			ErrRecordTooLarge, limits.AnnotationBytes, limits.RecordBytes)
	}
	return record, nil
}

// DecodeRecord reads a stored record, which anyone who can edit the object may have written.
func DecodeRecord(record string) (*fieldpath.Set, error) {
	budget := limits.RecordBytes
	return decodeRecord(record, &budget)
}

// DecodeRecords reads the records among an object's annotations, by their keys. It leaves out those
// that it cannot read, because each manager reports its own damaged record. All records together may
// unpack to twice the limit of one.
func DecodeRecords(annotations map[string]any, skip func(key string) bool) (map[string]*fieldpath.Set, error) {
	var records map[string]*fieldpath.Set
	budget := 2 * limits.RecordBytes
	for key, value := range annotations {
		text, _ := value.(string)
		if !IsRecordKey(key) || skip(key) {
			continue
		}
		if record, err := decodeRecord(text, &budget); err == nil {
			if records == nil {
				records = map[string]*fieldpath.Set{}
			}
			records[key] = record
		}
		if budget < 0 {
			return nil, fmt.Errorf("the records of other managers unpack to more than the limit of %d bytes; "+
				"remove the %s/ annotations of managers that are no longer in use", 2*limits.RecordBytes, RecordPrefix)
		}
	}
	return records, nil
}

// NameInRecordKey returns the manager's name as a record's key spells it.
func NameInRecordKey(key string) string {
	return key[len(RecordPrefix+"/"):strings.LastIndex(key, "-")]
}

// decodeRecord takes the bytes that it unpacks from the budget.
func decodeRecord(record string, budget *int) (*fieldpath.Set, error) {
	text, err := recordFormat.Unpack(record)
	// A damaged record has cost work too.
	*budget -= len(text)
	if err != nil {
		return nil, err
	}
	var tree map[string]any
	if json.Unmarshal(text, &tree) != nil || tree == nil {
		return nil, errors.New("it is damaged: it is not a set of paths")
	}
	set, err := parseSet(tree)
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return set, nil
}
