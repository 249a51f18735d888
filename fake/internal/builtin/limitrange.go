package builtin

import (
	corev1 "k8s.io/api/core/v1"
)

var limitRangeRules = rules[*corev1.LimitRange]{
	defaults: func(r *corev1.LimitRange) {
		for i := range r.Spec.Limits {
			if limit := &r.Spec.Limits[i]; limit.Type == corev1.LimitTypeContainer {
				limit.Default = withDefaults(limit.Default, limit.Max)
				limit.DefaultRequest = withDefaults(withDefaults(limit.DefaultRequest, limit.Default), limit.Min)
			}
		}
	},
}
