package packed_test

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kconverge/kconverge/internal/packed"
)

var format = packed.Format{Version: "1", StoredBytes: 200, UnpackedBytes: 1000}

func TestUnpackAcceptsExactlyWhatFits(t *testing.T) {
	noise := make([]byte, 200)
	_, _ = rand.Read(noise)
	for data, refusal := range map[string]string{
		"":                        "",
		strings.Repeat("a", 1000): "",
		strings.Repeat("a", 1001): "unpacks to more than the limit of 1000 bytes",
		string(noise):             "longer than the limit of 200 bytes",
	} {
		text, fits := format.Pack([]byte(data))
		assert.Equal(t, refusal == "", fits)
		unpacked, err := format.Unpack(text)
		if refusal != "" {
			assert.ErrorContains(t, err, refusal)
			continue
		}
		require.NoError(t, err)
		assert.Equal(t, data, string(unpacked))
	}
}

func TestUnpackRefusesDamagedText(t *testing.T) {
	sound, _ := format.Pack([]byte("data"))
	stream, err := base64.StdEncoding.DecodeString(sound[2:])
	require.NoError(t, err)
	stored := func(parts ...string) string {
		return "1:" + base64.StdEncoding.EncodeToString([]byte(strings.Join(parts, "")))
	}
	allButChecksum := string(stream[:len(stream)-4])
	for text, want := range map[string]string{
		"":                             "no version",
		sound[2:]:                      "no version",
		"12" + sound[1:]:               "version 12, which a later release",
		"1:":                           "damaged",
		"1:!":                          "damaged",
		stored(allButChecksum):         "damaged",
		stored(allButChecksum, "1234"): "checksum",
		stored(string(stream), "more"): "goes on after its end",
	} {
		_, err := format.Unpack(text)
		assert.ErrorContains(t, err, want, text)
	}

	soFar, _ := format.Unpack(stored(allButChecksum, "1234"))
	assert.Equal(t, "data", string(soFar))
}
