-- The role that each change's author had when they made it. Of older rulings, only the author's present role is known.
ALTER TABLE entries ADD COLUMN role text NOT NULL DEFAULT 'writer';
UPDATE entries e SET role = m.role FROM members m
WHERE (m.workspace, m.name) = (e.workspace, e.author) AND m.role IN ('reviewer', 'admin')
    AND e.op IN ('reject', 'erase', 'lift', 'approve', 'withdraw');
CREATE INDEX ON entries (workspace, project, memory, seq) WHERE role <> 'writer';
CREATE INDEX ON entries (workspace, project, seq) WHERE op IN ('approve', 'withdraw');
