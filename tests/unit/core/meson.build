test(
	'error-rate',
	executable('test-error-rate', 'error_rate.c', '../../../lib/core/error_rate.c', dependencies: base),
)
