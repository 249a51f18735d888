package builtin

import (
	"crypto/tls"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

var dataPath = field.NewPath("data")

const frozen = "field is immutable when `immutable` is set"

var configMapRules = rules[*corev1.ConfigMap]{
	validate: func(f *faults, m, old *corev1.ConfigMap) {
		binaryPath := field.NewPath("binaryData")
		if old != nil && ptr.Deref(old.Immutable, false) {
			f.forbid(!ptr.Deref(m.Immutable, false), field.NewPath("immutable"), frozen)
			f.forbid(!same(m.Data, old.Data), dataPath, frozen)
			f.forbid(!same(m.BinaryData, old.BinaryData), binaryPath, frozen)
		}
		for _, key := range slices.Sorted(maps.Keys(m.Data)) {
			if _, ok := m.BinaryData[key]; ok {
				f.invalid(dataPath.Key(key), key, "duplicate of key present in binaryData")
			}
		}
		if checkKeys(f, dataPath, m.Data)+checkKeys(f, binaryPath, m.BinaryData) > corev1.MaxSecretSize {
			f.add(field.TooLong(field.NewPath(""), "", corev1.MaxSecretSize))
		}
	},
}

// checkKeys returns the size of the values.
func checkKeys[V string | []byte](f *faults, path *field.Path, data map[string]V) (size int) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		f.invalid(path.Key(key), key, validation.IsConfigMapKey(key)...)
		size += len(data[key])
	}
	return size
}

// secretKeys are the keys that a type of Secret must have.
var secretKeys = map[corev1.SecretType][]string{
	corev1.SecretTypeTLS:              {corev1.TLSCertKey, corev1.TLSPrivateKeyKey},
	corev1.SecretTypeDockercfg:        {corev1.DockerConfigKey},
	corev1.SecretTypeDockerConfigJson: {corev1.DockerConfigJsonKey},
	corev1.SecretTypeSSHAuth:          {corev1.SSHAuthPrivateKey},
}

var secretRules = rules[*corev1.Secret]{
	defaults: func(s *corev1.Secret) {
		fill(&s.Type, corev1.SecretTypeOpaque)
		for key, value := range s.StringData {
			if s.Data == nil {
				s.Data = map[string][]byte{}
			}
			s.Data[key] = []byte(value)
		}
		s.StringData = nil
	},
	validate: func(f *faults, s, old *corev1.Secret) {
		if old != nil {
			f.immutable(field.NewPath("type"), s.Type, old.Type)
		}
		if old != nil && ptr.Deref(old.Immutable, false) {
			f.forbid(!ptr.Deref(s.Immutable, false), field.NewPath("immutable"), frozen)
			f.forbid(!same(s.Data, old.Data), dataPath, frozen)
		}
		if checkKeys(f, dataPath, s.Data) > corev1.MaxSecretSize {
			f.add(field.TooLong(dataPath, "", corev1.MaxSecretSize))
		}
		for _, key := range secretKeys[s.Type] {
			_, ok := s.Data[key]
			f.require(ok, dataPath.Key(key), "")
		}
		f.secretContent(s)
	},
	warn: func(s *corev1.Secret) []string {
		if s.Type != corev1.SecretTypeTLS {
			return nil
		}
		if _, err := tls.X509KeyPair(s.Data[corev1.TLSCertKey], s.Data[corev1.TLSPrivateKeyKey]); err != nil {
			return []string{err.Error()}
		}
		return nil
	},
}

func (f *faults) secretContent(s *corev1.Secret) {
	switch s.Type {
	case corev1.SecretTypeDockercfg, corev1.SecretTypeDockerConfigJson:
		key := secretKeys[s.Type][0]
		if content, isPresent := s.Data[key]; isPresent {
			f.check(json.Unmarshal(content, new(map[string]any)) == nil, dataPath.Key(key), "<secret contents redacted>", "must be a JSON object")
		}
	case corev1.SecretTypeBasicAuth:
		_, hasUsername := s.Data[corev1.BasicAuthUsernameKey]
		_, hasPassword := s.Data[corev1.BasicAuthPasswordKey]
		f.require(hasUsername || hasPassword, dataPath.Key(corev1.BasicAuthUsernameKey), "")
		f.require(hasUsername || hasPassword, dataPath.Key(corev1.BasicAuthPasswordKey), "")
	case corev1.SecretTypeServiceAccountToken:
		f.require(s.Annotations[corev1.ServiceAccountNameKey] != "", annotationsPath.Key(corev1.ServiceAccountNameKey), "")
	}
}
