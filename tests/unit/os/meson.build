test('table', executable('test-table', 'table.c', dependencies: [os]))
