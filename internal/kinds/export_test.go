package kinds

// DefaultedFields lists, by Go type, the fields that DefaultOnReplace knows.
func DefaultedFields() map[string][]string {
	names := map[string][]string{}
	for goType, fields := range replaceDefaults {
		for field := range fields {
			names[goType] = append(names[goType], field)
		}
	}
	return names
}
