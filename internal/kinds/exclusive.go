package kinds

// Rules say which fields of one built-in struct are mutually exclusive.
// Server-side apply does not know them, and keeps the field of another manager.
// See https://github.com/kubernetes/kubernetes/issues/108081
type Rules struct {
	Union  *Union
	Switch *Switch
	Alias  *Alias
	Unique *Unique
}

// Union is a group of fields of which at most one may be set.
type Union struct {
	// Members lists the fields. If it is nil, they are all of the struct's but "name".
	Members []string
	// Required makes the struct invalid without a member, so it goes with its last one.
	Required bool
}

// Switch is a field whose value decides whether others may be set.
type Switch struct {
	Field string
	// Default is the field's value when it is unset.
	Default string
	// Members may be set only while Field has the value Allows.
	Members []string
	Allows  string
}

// Alias is a deprecated second name of a field. The server copies each to the other.
type Alias struct{ Field, Deprecated string }

// Unique is a field of a list item that is not its key, and that no two items may share.
type Unique struct {
	Field string
	// OrAlone is true if an item may lack the field only as the list's one item.
	OrAlone bool
}

// RulesOf returns the rules of a struct by its Go name, so they apply in every kind that contains it.
func RulesOf(goType string) Rules { return rules[goType] }

var (
	localhostProfile = Rules{Switch: &Switch{Field: "type", Members: []string{"localhostProfile"}, Allows: "Localhost"}}
	rollingUpdate    = Rules{Switch: &Switch{Field: "type", Default: "RollingUpdate", Members: []string{"rollingUpdate"}, Allows: "RollingUpdate"}}
)

var rules = map[string]Rules{
	"DeploymentStrategy":        rollingUpdate,
	"StatefulSetUpdateStrategy": rollingUpdate,
	"DaemonSetUpdateStrategy":   rollingUpdate,
	"SeccompProfile":            localhostProfile,
	"AppArmorProfile":           localhostProfile,

	"PodSpec":             {Alias: &Alias{Field: "serviceAccountName", Deprecated: "serviceAccount"}},
	"Probe":               {Union: &Union{Members: []string{"exec", "httpGet", "tcpSocket", "grpc"}, Required: true}},
	"LifecycleHandler":    {Union: &Union{Required: true}},
	"EnvVar":              oneOf("value", "valueFrom"),
	"EnvVarSource":        {Union: &Union{Required: true}},
	"Volume":              {Union: &Union{}},
	"VolumeMount":         oneOf("subPath", "subPathExpr"),
	"PodResourceClaim":    {Union: &Union{}},
	"FCVolumeSource":      oneOf("targetWWNs", "wwids"),
	"FlockerVolumeSource": oneOf("datasetName", "datasetUUID"),

	// The server itself clears the other fields that go with a Service's type or affinity.
	"ServiceSpec": {Switch: &Switch{Field: "type", Default: "ClusterIP", Members: []string{"loadBalancerSourceRanges"}, Allows: "LoadBalancer"}},

	"ServicePort":   {Unique: &Unique{Field: "name", OrAlone: true}},
	"ContainerPort": {Unique: &Unique{Field: "name"}},

	"PodDisruptionBudgetSpec":  oneOf("minAvailable", "maxUnavailable"),
	"IngressBackend":           oneOf("service", "resource"),
	"ServiceBackendPort":       oneOf("name", "number"),
	"WebhookClientConfig":      oneOf("url", "service"),
	"CustomResourceConversion": {Switch: &Switch{Field: "strategy", Default: "None", Members: []string{"webhook"}, Allows: "Webhook"}},
}

func oneOf(members ...string) Rules { return Rules{Union: &Union{Members: members}} }
