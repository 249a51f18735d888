package fields

import (
	"bytes"
	"compress/zlib"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"sigs.k8s.io/structured-merge-diff/v4/fieldpath"

	"github.com/kconverge/kconverge/internal/limits"
)

// RecordPrefix is the prefix of every record's annotation.
const RecordPrefix = "kconverge"

// MarkerKey is the annotation that ties an object to its set.
const MarkerKey = RecordPrefix + "/set"

// ErrRecordTooLarge is wrapped by the error for a record that cannot be stored.
var ErrRecordTooLarge = errors.New("the record of its fields would pass the limit")

// Version 1 of the record is "1:" and then the standard base64 of a zlib stream, which holds the
// set as the FieldsV1 JSON of managedFields. Every later release must read it.
const recordVersion = "1"

var (
	notInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)
	recordKey = regexp.MustCompile(`^` + RecordPrefix + `/.+-[0-9a-f]{12}$`)
	versioned = regexp.MustCompile(`^(\d{1,9}):`)

	// A compressor or a decompressor takes longer to make than to use.
	decompressors sync.Pool
	compressors   = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}
)

// RecordKey returns the annotation that holds a manager's record. The hash keeps apart managers
// whose names look alike once they fit an annotation's.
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

// EncodeRecord returns the stored form of a set. It refuses one that DecodeRecord would.
func EncodeRecord(set *fieldpath.Set) (string, error) {
	text, err := set.ToJSON()
	if err != nil {
		return "", err
	}
	var packed bytes.Buffer
	w := compressors.Get().(*zlib.Writer)
	defer compressors.Put(w)
	w.Reset(&packed)
	// Writing to a buffer does not fail.
	_, _ = w.Write(text)
	_ = w.Close()
	record := recordVersion + ":" + base64.StdEncoding.EncodeToString(packed.Bytes())
	if len(text) > limits.RecordBytes || len(record) > limits.AnnotationBytes {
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
// that it cannot read, which are their own managers' to report. Together they may unpack to twice
// as much as one may.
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
	if len(record) > limits.AnnotationBytes {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", limits.AnnotationBytes)
	}
	version := versioned.FindStringSubmatch(record)
	switch {
	case version == nil:
		return nil, errors.New("it is damaged: it starts with no version")
	case version[1] != recordVersion:
		return nil, fmt.Errorf("it has format version %s, which a later release of kconverge wrote", version[1])
	}
	set, err := unpack(record[len(version[0]):], budget)
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return set, nil
}

func decompressorOf(packed io.Reader) (io.Reader, error) {
	if used, isPooled := decompressors.Get().(io.Reader); isPooled {
		return used, used.(zlib.Resetter).Reset(packed, nil)
	}
	return zlib.NewReader(packed)
}

func unpack(encoded string, budget *int) (*fieldpath.Set, error) {
	packed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}
	rest := bytes.NewReader(packed)
	r, err := decompressorOf(rest)
	if err != nil {
		return nil, err
	}
	defer decompressors.Put(r)
	text, err := io.ReadAll(io.LimitReader(r, limits.RecordBytes+1))
	*budget -= len(text)
	var tree map[string]any
	switch {
	case err != nil:
		return nil, err
	case len(text) > limits.RecordBytes:
		return nil, fmt.Errorf("it unpacks to more than the limit of %d bytes", limits.RecordBytes)
	case rest.Len() > 0:
		return nil, errors.New("it goes on after its end")
	case json.Unmarshal(text, &tree) != nil || tree == nil:
		return nil, errors.New("it is not a set of paths")
	}
	return Parse(tree)
}
