// Package packed is the text form in which the library stores data in a cluster: a format version, a
// colon, and the standard base64 of a zlib stream.
package packed

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"sync"
)

// Format is one version of one kind of data.
type Format struct {
	Version string
	// StoredBytes bounds the text, and UnpackedBytes the data.
	StoredBytes, UnpackedBytes int
}

var (
	versioned = regexp.MustCompile(`^(\d{1,9}):`)
	// A compressor or a decompressor takes longer to make than to use.
	decompressors sync.Pool
	compressors   = sync.Pool{New: func() any { return zlib.NewWriter(nil) }}
)

// Pack returns the stored form of data, and whether Unpack would accept its size.
func (f Format) Pack(data []byte) (text string, fits bool) {
	var compressed bytes.Buffer
	w := compressors.Get().(*zlib.Writer)
	defer compressors.Put(w)
	w.Reset(&compressed)
	// Writing to a buffer does not fail.
	_, _ = w.Write(data)
	_ = w.Close()
	text = f.Version + ":" + base64.StdEncoding.EncodeToString(compressed.Bytes())
	return text, len(data) <= f.UnpackedBytes && len(text) <= f.StoredBytes
}

// Unpack reads stored text, which anyone who can edit the object may have written. With an error it also
// returns what it has unpacked so far, so that a caller can bound its work on many texts.
func (f Format) Unpack(text string) ([]byte, error) {
	if len(text) > f.StoredBytes {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", f.StoredBytes)
	}
	version := versioned.FindStringSubmatch(text)
	switch {
	case version == nil:
		return nil, errors.New("it is damaged: it has no version at its start")
	case version[1] != f.Version:
		return nil, fmt.Errorf("it has format version %s, which a later release of kconverge wrote", version[1])
	}
	data, err := f.decompress(text[len(version[0]):])
	if err != nil {
		return data, fmt.Errorf("it is damaged: %w", err)
	}
	return data, nil
}

func (f Format) decompress(encoded string) ([]byte, error) {
	compressed, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, err
	}
	rest := bytes.NewReader(compressed)
	r, err := decompressorOf(rest)
	if err != nil {
		return nil, err
	}
	defer decompressors.Put(r)
	data, err := io.ReadAll(io.LimitReader(r, int64(f.UnpackedBytes)+1))
	switch {
	case err != nil:
		return data, err
	case len(data) > f.UnpackedBytes:
		return data, fmt.Errorf("it unpacks to more than the limit of %d bytes", f.UnpackedBytes)
	case rest.Len() > 0:
		return data, errors.New("it goes on after its end")
	default:
		return data, nil
	}
}

func decompressorOf(compressed io.Reader) (io.Reader, error) {
	if used, isPooled := decompressors.Get().(io.Reader); isPooled {
		return used, used.(zlib.Resetter).Reset(compressed, nil)
	}
	return zlib.NewReader(compressed)
}
