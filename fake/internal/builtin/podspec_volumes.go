package builtin

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// volumes returns the valid ones by name.
func (f *faults) volumes(path *field.Path, volumes []corev1.Volume) map[string]corev1.VolumeSource {
	valid := map[string]corev1.VolumeSource{}
	for i, volume := range volumes {
		at, before := path.Index(i), len(*f)
		f.volumeSource(at, volume.VolumeSource)
		f.label(at.Child("name"), volume.Name)
		if _, isTaken := valid[volume.Name]; isTaken {
			f.add(field.Duplicate(at.Child("name"), volume.Name))
		}
		if len(*f) == before {
			valid[volume.Name] = volume.VolumeSource
		}
	}
	return valid
}

func (f *faults) volumeSource(path *field.Path, v corev1.VolumeSource) {
	chosen := f.exclusive(path, v, "volume type")
	switch at := path.Child(chosen); chosen {
	case "emptyDir":
		f.forbid(v.EmptyDir.SizeLimit != nil && v.EmptyDir.SizeLimit.Sign() < 0, at.Child("sizeLimit"), "may not be negative")
	case "hostPath":
		if f.require(v.HostPath.Path != "", at.Child("path"), "") {
			f.matches(at.Child("path"), v.HostPath.Path, hasNoBacksteps)
			oneOfIfSet(f, at.Child("type"), v.HostPath.Type, "", "BlockDevice", "CharDevice", "Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket")
		}
	case "secret":
		f.require(v.Secret.SecretName != "", at.Child("secretName"), "")
		f.fileMode(at.Child("defaultMode"), v.Secret.DefaultMode)
		f.keysToPaths(at, v.Secret.Items)
	case "configMap":
		f.require(v.ConfigMap.Name != "", at.Child("name"), "")
		f.fileMode(at.Child("defaultMode"), v.ConfigMap.DefaultMode)
		f.keysToPaths(at, v.ConfigMap.Items)
	case "downwardAPI":
		f.fileMode(at.Child("defaultMode"), v.DownwardAPI.DefaultMode)
		f.downwardFiles(at, v.DownwardAPI.Items)
	case "projected":
		f.fileMode(at.Child("defaultMode"), v.Projected.DefaultMode)
		f.projections(at, v.Projected.Sources)
	case "persistentVolumeClaim":
		f.require(v.PersistentVolumeClaim.ClaimName != "", at.Child("claimName"), "")
	case "nfs":
		f.require(v.NFS.Server != "", at.Child("server"), "")
		f.require(v.NFS.Path != "", at.Child("path"), "")
		f.matches(at.Child("path"), v.NFS.Path, isAbsolute)
	case "csi":
		f.require(v.CSI.Driver != "", at.Child("driver"), "")
		f.matches(at.Child("driver"), strings.ToLower(v.CSI.Driver), validation.IsDNS1123Subdomain)
		if ref := v.CSI.NodePublishSecretRef; ref != nil && f.require(ref.Name != "", at.Child("nodePublishSecretRef", "name"), "") {
			f.matches(at.Child("name"), ref.Name, validation.IsDNS1123Subdomain)
		}
	case "ephemeral":
		f.ephemeralClaim(at.Child("volumeClaimTemplate"), v.Ephemeral.VolumeClaimTemplate)
	}
}

func (f *faults) ephemeralClaim(path *field.Path, template *corev1.PersistentVolumeClaimTemplate) {
	if !f.require(template != nil, path, "") {
		return
	}
	at := path.Child("metadata")
	f.add(metav1validation.ValidateLabels(template.Labels, at.Child("labels"))...)
	f.add(apivalidation.ValidateAnnotations(template.Annotations, at.Child("annotations"))...)
	for _, name := range setFields(template.ObjectMeta) {
		f.forbid(name != "labels" && name != "annotations", at.Child(name), "cannot be set")
	}
	f.claimSpec(path.Child("spec"), &template.Spec)
}

func (f *faults) fileMode(path *field.Path, mode *int32) {
	if mode != nil {
		f.check(0 <= *mode && *mode <= 0o777, path, *mode, "must be a number between 0 and 0777 (octal), both inclusive")
	}
}

func (f *faults) keysToPaths(path *field.Path, items []corev1.KeyToPath) {
	for i, item := range items {
		at := path.Child("items").Index(i)
		f.require(item.Key != "", at.Child("key"), "")
		f.required(at.Child("path"), item.Path, isFileInVolume)
		f.fileMode(at.Child("mode"), item.Mode)
	}
}

// downwardFiles reports under the path of the source, since a server does not name the item.
func (f *faults) downwardFiles(path *field.Path, files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		f.required(path.Child("path"), file.Path, isFileInVolume)
		f.fileMode(path.Child("mode"), file.Mode)
		switch at := path.Child("resourceFieldRef"); {
		case file.FieldRef != nil:
			f.fieldRef(path.Child("fieldRef"), file.FieldRef, podFieldsForFiles)
			f.check(file.ResourceFieldRef == nil, path, "resource", "may not have both fieldRef and resourceFieldRef")
		case !f.require(file.ResourceFieldRef != nil, path, "one of fieldRef and resourceFieldRef is required"):
		case f.require(file.ResourceFieldRef.ContainerName != "", at.Child("containerName"), ""):
			f.resourceFieldRef(at, file.ResourceFieldRef)
		}
	}
}

func (f *faults) projections(path *field.Path, sources []corev1.VolumeProjection) {
	taken := map[string]bool{}
	claim := func(file string) {
		f.check(file == "" || !taken[file], path, file, "conflicting duplicate paths")
		taken[file] = true
	}
	keys := func(at *field.Path, name string, items []corev1.KeyToPath) {
		f.require(name != "", at.Child("name"), "")
		f.keysToPaths(at, items)
		for _, item := range items {
			claim(item.Path)
		}
	}
	for i, source := range sources {
		at := path.Child("sources").Index(i)
		f.forbid(len(setFields(source)) > 1, at, "may not specify more than 1 volume type per source")
		if source.Secret != nil {
			keys(at.Child("secret"), source.Secret.Name, source.Secret.Items)
		}
		if source.ConfigMap != nil {
			keys(at.Child("configMap"), source.ConfigMap.Name, source.ConfigMap.Items)
		}
		if source.DownwardAPI != nil {
			f.downwardFiles(at.Child("downwardAPI"), source.DownwardAPI.Items)
			for _, file := range source.DownwardAPI.Items {
				claim(file.Path)
			}
		}
		if token := source.ServiceAccountToken; token != nil {
			between(f, at.Child("serviceAccountToken", "expirationSeconds"), token.ExpirationSeconds, 600, 1<<32)
			f.required(path.Child("path"), token.Path, isFileInVolume)
		}
	}
}
