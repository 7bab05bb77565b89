test('since', executable('test-since', 'since.c', dependencies: control))
